// How TypeScript checks a pipeline that is written as an object. All of it follows from the schemas.

import type { z } from 'zod';
import type { documentSchema, nodeSchema } from '../../language/pipeline/schema';
import type { END_FOR_EACH, FOR_EACH, TRANSACTION } from '../../language/pipeline/structural-types';
import type { BUILT_IN } from '../../nodes/registry';
import type { Json } from '../../platform/values/value';

type Declared =
  | NonNullable<(typeof BUILT_IN)[number]['written']>
  | { type: 'forEach' | 'functions.loop.foreach'; config: z.input<typeof FOR_EACH.config> }
  | { type: 'endForEach' | 'functions.loop.end'; config: z.input<typeof END_FOR_EACH.config> }
  | { type: 'transaction'; config: z.input<typeof TRANSACTION.config> };

type Template = `${string}{{${string}` | { $logic: unknown };

/** A template may stand for any part of a config. A field that takes any JSON takes anything. */
type Fields<T> = { [K in keyof T]: Json extends T[K] ? unknown : Field<T[K]> };
type Field<T> = Template | (T extends object ? Fields<T> : T);

/** The schemas leave each list of nodes to be checked apart. */
type WithNodes<T> = { [K in keyof T]: unknown[] extends T[K] ? PipelineNode[] : T[K] };

type NodeKeys = Omit<z.input<typeof nodeSchema>, 'type' | 'config'>;
// An interface, since it and `PipelineNode` refer to each other.
interface NodeOf<Type> extends WithNodes<NodeKeys> {
  type: Type;
}
type Configured<Config> = object extends Config
  ? { config?: Fields<Config> | null }
  : { config: Fields<Config> };
type Nodes<D extends Declared> = D extends unknown ? NodeOf<D['type']> & Configured<D['config']> : never;

/** A node of a built-in type. */
export type PipelineNode = Nodes<Declared>;

/** A pipeline of built-in nodes, as in `const pipeline = { … } satisfies Pipeline`. */
export type Pipeline = WithNodes<Omit<z.input<typeof documentSchema>, 'connections'>> & {
  connections?: Fields<NonNullable<z.input<typeof documentSchema>['connections']>>;
};

/** A pipeline, or its file's path. What TypeScript knows only as a `string`, such as a plugin's `type`, passes. */
export type CheckedPipeline<Given> = [Given] extends [string | Expected<Given, Pipeline>]
  ? Given
  : Expected<Given, Pipeline>;

/** `Given`, with what is wanted in the place of each part that is wrong. */
type Expected<Given, Wanted> = true extends IsUnchecked<Given, Wanted> ? Given : ExpectedPart<Given, Wanted>;

/** Too little is known of it, anything will do, or it has the very type that is wanted. */
type IsUnchecked<Given, Wanted> =
  | Is<unknown, Given>
  | Is<string, Extract<Given, string>>
  | Is<Json, Wanted>
  | (Is<NonNullable<Given>, NonNullable<Wanted>> & Is<NonNullable<Wanted>, NonNullable<Given>>)
  // Only this tells `object` from the empty `{}`.
  | (string extends Given ? false : Is<object, Given>);
type Is<A, B> = [A] extends [B] ? true : false;

type ExpectedPart<Given, Wanted> = Given extends undefined
  ? Given
  : Given extends readonly unknown[]
    ? ExpectedList<Given, Extract<Wanted, unknown[]>, Wanted>
    : Given extends object
      ? [Wanted] extends [PipelineNode]
        ? ExpectedNode<Given>
        : ExpectedObject<Given, Wanted>
      : Wanted;

type ExpectedList<Given, Lists extends unknown[], Wanted> = [Lists] extends [never]
  ? Wanted
  : { [K in keyof Given]: Expected<Given[K], Lists[number]> };

type ExpectedNode<Given> = Given extends { type: infer Type }
  ? string extends Type
    ? Given
    : Type extends Declared['type']
      ? ExpectedObject<Given, NodeWith<PipelineNode, Type>>
      : { type: Declared['type'] }
  : ExpectedObject<Given, NodeOf<Declared['type']>>;

type NodeWith<Node extends PipelineNode, Type> = Node extends unknown
  ? Type extends Node['type']
    ? Node
    : never
  : never;

/** An object whose keys are not known passes. Otherwise it must have no others than those wanted, and lack none. */
type ExpectedObject<Given, Wanted> = string extends keyof Given
  ? Given
  : Wanted extends object
    ? { [K in keyof Given]: Expected<Given[K], ValueAt<Wanted, K>> } & Omit<Wanted, keyof Given>
    : Wanted;

type ValueAt<Wanted, K> = K extends keyof Wanted ? Wanted[K] : undefined;
