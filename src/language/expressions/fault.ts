import { typeOf } from '../../platform/values/collection';
import type { Value } from '../../platform/values/value';

const EXCERPT = 24;
const QUOTED = 160;
const LONGEST_VALUE = 60;

/** What is wrong with an expression. Whoever knows the place adds it on the way up. */
export class Fault extends Error {
  code: 'EXPRESSION' | 'LIMIT' = 'EXPRESSION';
  /** An offset into the expression. */
  at?: number;
  /** A sentence to follow the place, with its leading space. */
  readonly hint: string;

  constructor(message: string, { at, hint = '' }: { at?: number; hint?: string } = {}) {
    super(message);
    this.at = at;
    this.hint = hint;
  }

  /** The whole message, on one line, since it ends up in tables and logs. */
  describe(expression: string): string {
    const whole = `{{ ${shorten(expression, QUOTED)} }}`;
    let place = `in ${whole}`;
    if (this.at !== undefined) {
      const rest = shorten(expression.slice(this.at), EXCERPT);
      place = rest ? `at \`${rest}\` (character ${this.at + 1}) ${place}` : `at the end of ${whole}`;
    }
    return `${this.message}, ${place}${this.hint && `.${this.hint}`}`;
  }
}

export function limitFault(message: string, hint?: string): Fault {
  return Object.assign(new Fault(message, { hint }), { code: 'LIMIT' });
}

export function rethrowAt(error: unknown, at: number): never {
  if (error instanceof Fault) error.at ??= at;
  throw error;
}

/** `a number`, `an array`, `null`. */
export function kindOf(value: Value): string {
  const type = typeOf(value);
  return type === 'null' || type === 'bytes'
    ? type
    : `${type === 'array' || type === 'object' ? 'an' : 'a'} ${type}`;
}

export function mismatch(expected: string, value: Value): Fault {
  return new Fault(`expected ${expected} but got ${kindOf(value)}`);
}

/** Text is quoted whole or not at all: a part of a secret would not be recognised and hidden. */
export function quoted(text: string): string {
  return text.length > LONGEST_VALUE ? 'the text' : `"${text}"`;
}

function shorten(text: string, length: number): string {
  return text.slice(0, length).replace(/\s/g, ' ') + (text.length > length ? '…' : '');
}
