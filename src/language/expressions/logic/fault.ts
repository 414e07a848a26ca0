import type { Json, JsonObject } from '../../../platform/values/value';

/** An error that `try` can catch. Its message names kinds of values, never values: one may be a secret. */
export class Fault extends Error {
  /** The innermost operator that was running. */
  operator?: string;

  constructor(
    /** What a fallback of `try` reads. */
    readonly caught: JsonObject,
    message: string,
  ) {
    super(message);
  }
}

export function invalidArguments(message: string): Fault {
  return new Fault({ type: 'Invalid Arguments' }, message);
}

export function notANumber(message: string): Fault {
  return new Fault({ type: 'NaN' }, message);
}

export function kindOf(value: Json | undefined): string {
  if (value === undefined) return 'nothing';
  if (value === null) return 'null';
  if (typeof value === 'object') return Array.isArray(value) ? 'an array' : 'an object';
  return `a ${typeof value}`;
}
