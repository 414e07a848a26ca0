import { z } from 'zod';
import type { NodeSource, PlanNode, StepNode } from '../plan';
import { compileTemplate, type TemplateOptions } from '../../language/expressions/template';
import type { Reference, Template, Variables } from '../../language/expressions/types';
import { parseFields } from '../../language/schemas/fields';
import type { FieldMode, NodeDefinition } from '../../nodes/define';
import { fieldReferences } from '../../nodes/references';
import { materialize, typeOf } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import {
  andThen,
  type Awaitable,
  type Json,
  type JsonObject,
  type Value,
  type ValueObject,
} from '../../platform/values/value';
import type { Connections } from './connections';
import { withOriginal } from './originals';
import type { Secrets } from './secrets';
import type { Services } from './services';
import { StoreError } from '../../platform/store/objects';
import type { Transport } from './transport';

interface Field {
  name: string;
  readsSecret: boolean;
  evaluate(variables: Variables): Awaitable<Value>;
}

/** A node with its templates compiled, ready to run for any number of items. */
export class PreparedNode {
  readonly definition?: NodeDefinition;
  /** The secrets that it can read. */
  readonly secrets?: Secrets;
  /** What its `script` fields name. */
  readonly scriptReferences: Reference[] = [];

  private readonly fields: Field[] = [];
  private stagedFields?: z.ZodType;
  private row?: Template;
  private readonly when?: Template;
  private readonly deferred = new Map<Json, Template>();

  constructor(
    readonly node: PlanNode,
    readonly source: NodeSource,
    { registry, secrets }: Services,
    connections: Connections,
    transport?: Transport,
  ) {
    if (node.kind === 'step') {
      this.definition = registry.get(node.type);
      if (!this.definition) {
        throw new FanfoldError(
          'FAILED',
          `this worker has no node type "${node.type}": start it with its --plugin`,
        );
      }
      if (transport) this.definition = transport.standIn(node, this.definition);
    }
    if (source.when !== undefined) this.when = compileTemplate(source.when);

    const modes = (this.definition?.fields ?? {
      sourceArray: 'paged',
      url: 'url',
      connection: 'connection',
    }) as Record<string, FieldMode | undefined>;
    const references: Reference[] = [];
    for (const [name, value] of Object.entries(source.config)) {
      const found = this.definition ? fieldReferences(this.definition, name, value) : compileTemplate(value);
      const readsSecret = found.references.some(({ variable }) => variable === 'secret');
      this.fields.push({ name, readsSecret, evaluate: evaluatorOf(value, modes[name]) });
      references.push(...found.references);
      if (modes[name] === 'connection') references.push(...connections.references(value));

      if (modes[name] === 'script') this.scriptReferences.push(...found.references);
    }
    const { definition } = this;
    const passed = definition && 'batch' in definition && definition.passesOn?.(source.config);
    for (const field of this.fields) if (field.name === passed) field.evaluate = withOriginal(field.evaluate);
    const read = references.filter(({ variable }) => variable === 'secret').map(({ member }) => member);
    const isConnected = Object.keys(source.config).some((name) => modes[name] === 'connection');
    if (read.length || isConnected)
      this.secrets = read.includes(undefined) ? secrets : secrets.only(read as string[]);
  }

  /** Whether its `when` lets it run. */
  applies(variables: Variables): Awaitable<boolean> {
    if (!this.when) return true;
    return andThen(this.when.evaluate(variables), (holds) => {
      if (typeof holds === 'boolean') return holds;
      variables.placeholders?.refuse(holds);
      throw new FanfoldError(
        'EXPRESSION',
        `"when" must give true or false, but its value is of type ${typeOf(holds)}`,
      );
    });
  }

  /** Its config, or the wanted fields of it, with the templates evaluated. */
  config(variables: Variables, wanted?: (field: string) => boolean): Awaitable<ValueObject> {
    const config: ValueObject = {};
    const from = (start: number): Awaitable<ValueObject> => {
      for (let at = start; at < this.fields.length; at++) {
        const { name, evaluate } = this.fields[at];
        if (wanted && !wanted(name)) continue;
        const value = evaluate(variables);
        if (value instanceof Promise) {
          return value.then((ready) => {
            config[name] = ready;
            return from(at + 1);
          });
        }
        config[name] = value;
      }
      return config;
    };
    return from(0);
  }

  /**
   * The fields that make its request, with no secret in them. Those that are not in `evaluated`, or read a secret, are
   * evaluated with the `masked` variables. One that cannot be is given as it was written.
   */
  async request(masked: Variables, evaluated: ValueObject): Promise<ValueObject> {
    const request: ValueObject = {};
    for (const { name, readsSecret, evaluate } of this.fields) {
      // A deferred field says how to read the reply. That matters only where the reply is all that counts.
      if (typeof this.definition?.fields?.[name] === 'object' && this.node.callKind !== 'read') continue;
      try {
        request[name] = name in evaluated && !readsSecret ? evaluated[name] : await evaluate(masked);
      } catch (error) {
        if (error instanceof StoreError) throw error;
        request[name] = this.source.config[name];
      }
    }
    return request;
  }

  /** The schema of the fields that a consumer stages. */
  get stagedSchema(): z.ZodType {
    const { staged } = (this.node as StepNode).batch!;
    const shape = this.definition!.config.shape as Record<string, z.ZodType>;
    return (this.stagedFields ??= z.object(Object.fromEntries(staged.map((field) => [field, shape[field]]))));
  }

  /** What makes an item's row, for a bulk node. */
  get rowTemplate(): Template {
    return (this.row ??= compileTemplate((this.source.config.bulk as JsonObject).row));
  }

  /** A part of a `deferred` field. */
  template(source: Json, options?: TemplateOptions): Template {
    const key =
      typeof source === 'object' || options?.url || options?.xml
        ? JSON.stringify([options?.url, options?.xml, source])
        : source;
    let template = this.deferred.get(key);
    if (!template) this.deferred.set(key, (template = compileTemplate(source, options)));
    return template;
  }
}

function evaluatorOf(value: Json, mode: FieldMode | undefined): Field['evaluate'] {
  if (mode === 'literal' || mode === 'script' || typeof mode === 'object') return () => value;
  const template = compileTemplate(value, { url: mode === 'url' });
  if (mode === 'paged') return (variables) => template.evaluate(variables);
  return (variables) => andThen(template.evaluate(variables), materialize);
}

/** Literal config was checked before the run, so a mismatch here comes from what a template gave. */
export function parseConfig<Schema extends z.ZodType>(schema: Schema, config: ValueObject): z.output<Schema> {
  const parsed = parseFields(schema, config);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(
    ({ path, message }) => `${['config', ...path].join('.')}: ${message}`,
  );
  throw new FanfoldError('EXPRESSION', problems.join('; '));
}
