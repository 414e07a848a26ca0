import { Bytes } from './bytes';
import { FanfoldError } from './errors';
import { JsonNumber, numberText, readDecimal, type NumberPolicy } from './numbers';
import { stringifyIfPlain } from './opaque';
import type { Json, JsonObject } from './value';

/** A double holds any 15 digits, unless the exponent is extreme. */
const MAY_NOT_FIT = /[\d.]{16}|\d[eE][+-]?\d{3,}(?![\w"-])/;

/** `JSON.parse`, except that numbers which a double would change are read by the policy. */
export function parseJson(text: string, numbers: NumberPolicy = {}): Json {
  const parsed = JSON.parse(text) as Json;
  if (!MAY_NOT_FIT.test(text)) return parsed;
  const tokens = /"|-?\d[\d.eE+-]*/g;
  let quoted = '';
  let copied = 0;
  for (let match; (match = tokens.exec(text));) {
    const [token] = match;
    if (token === '"') tokens.lastIndex = endOfString(text, tokens.lastIndex);
    else if (MAY_NOT_FIT.test(token) && typeof readDecimal(token, numbers) === 'string') {
      quoted += `${text.slice(copied, match.index)}"${token}"`;
      copied = tokens.lastIndex;
    }
  }
  return copied ? (JSON.parse(quoted + text.slice(copied)) as Json) : parsed;
}

/** The offset after the quote that closes a string of valid JSON. */
function endOfString(text: string, start: number): number {
  let at = start;
  while (text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at + 1;
}

/** JSON that is to leave Fanfold: a `jsonNumber` is bare in it, and bytes are refused. */
export function stringifyJson(value: Json): string {
  return stringifyIfPlain(value) ?? stringifyMembers(value);
}

function stringifyMembers(value: Json): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (value instanceof JsonNumber) return value.digits;
  if (value instanceof Bytes) {
    throw new FanfoldError('EXPRESSION', 'bytes cannot be put into JSON or text: use toBase64()');
  }
  if (Array.isArray(value)) return `[${value.map(stringifyMembers).join(',')}]`;
  const members = Object.entries(value as JsonObject).filter(([, member]) => member !== undefined);
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${stringifyMembers(member)}`).join(',')}}`;
}

/** A value where text is wanted, as in a query or a cell: text as it is, a number with no exponent, the rest as JSON. */
export function plainText(value: Json): string {
  if (typeof value === 'string') return value;
  return typeof value === 'number' ? numberText(value) : stringifyJson(value);
}

/** A value as reports show it: plain JSON throughout. */
export function asShown(value: Json): Json {
  if (typeof value !== 'object' || stringifyIfPlain(value) !== undefined) return value;
  return JSON.parse(JSON.stringify(value)) as Json;
}
