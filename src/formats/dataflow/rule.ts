import { z } from 'zod';
import {
  checkLogic,
  compileLogic,
  withFamilies,
  type OperatorFamily,
} from '../../language/expressions/logic';
import { anyJson } from '../../nodes/fields';
import { typeOf } from '../../platform/values/collection';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { isJsonObject, type Json, type JsonObject } from '../../platform/values/value';
import type { Context } from './context';

/** What a rule is evaluated against. */
export interface Sight {
  readonly context: Context;
  secret(name: string): string;
}

/** A JSONLogic rule of a workflow, compiled on first use. */
export class Rule {
  private compiled?: (data: Json) => Json;
  private sight?: Sight;

  /** `recorded`: its result ends up in the message or the log, so it may read no secret. */
  constructor(
    public source: Json,
    readonly recorded = false,
  ) {}

  /** Before its first use: turns the operators of all other families into data. By default none are. */
  keepTo(families: readonly OperatorFamily[] | undefined): this {
    if (families && !checkLogic(this.source).length) this.source = withFamilies(this.source, families);
    return this;
  }

  /** The result may be a part of the context: see `Context.keep`. */
  evaluate(sight: Sight): Json {
    if (typeof this.source !== 'object') return this.source;
    this.sight = sight;
    try {
      this.compiled ??= compileLogic(this.source, { secret: (name) => this.sight!.secret(name) });
      return this.compiled(sight.context.root);
    } catch (error) {
      throw new FanfoldError('LOGIC_ERROR', messageOf(error), { cause: error });
    } finally {
      this.sight = undefined;
    }
  }

  /** As a condition: only `true` passes, and an error is false. */
  holds(sight: Sight): boolean {
    try {
      return this.evaluate(sight) === true;
    } catch {
      return false;
    }
  }

  /** As the name of a place. `field` is for the error. */
  name(sight: Sight, field: string): string {
    const name = this.evaluate(sight);
    if (typeof name === 'string') return name;
    throw new FanfoldError(
      'LOGIC_ERROR',
      `${field} must give a string, but its value is of type ${typeOf(name)}`,
    );
  }
}

export const rule = anyJson.transform((source) => new Rule(source));
export const recordedRule = anyJson.transform((source) => new Rule(source, true));
export const condition = rule.default(() => new Rule(true));

/** A field that may be left out or null, as an `Option` may in Rust. */
export function optional<Schema extends z.ZodType>(schema: Schema) {
  return schema
    .nullable()
    .transform((value) => value ?? undefined)
    .optional();
}

/** An object of rules, as a Map: zod's records drop the key `__proto__`. */
export function rulesByName({ recorded }: { recorded: boolean }) {
  return z
    .custom<JsonObject>(isJsonObject, 'expected an object')
    .transform(
      (rules) => new Map(Object.entries(rules).map(([name, source]) => [name, new Rule(source, recorded)])),
    )
    .default(() => new Map());
}
