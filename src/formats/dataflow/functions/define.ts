import type { z } from 'zod';
import type { Json } from '../../../platform/values/value';
import type { Change } from '../message';
import type { AddedError, TaskOutcome } from '../outcome';
import type { Sight } from '../rule';

export type Level = 'trace' | 'debug' | 'info' | 'warn' | 'error';

/** What a built-in function works on. */
export interface Desk extends Sight {
  readonly payload: Json;
  readonly changes: Change[];
  readonly errors: AddedError[];
  /** Takes secrets out of the text of an error. */
  hide(text: string): string;
  log(level: Level, line: string): void;
  /** Lets the trace note the context before a mapping. */
  beforeMapping(): void;
}

/** A function that runs inline: it has no effect but on the message and the log. What it throws is a hard error. */
export interface Builtin<Schema extends z.ZodType = z.ZodType> {
  input: Schema;
  run(input: z.output<Schema>, desk: Desk): TaskOutcome | void;
}

export function defineBuiltin<Schema extends z.ZodType>(builtin: Builtin<Schema>): Builtin {
  return builtin;
}
