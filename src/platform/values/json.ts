import { Bytes } from './bytes';
import { FanfoldError } from './errors';
import { inOrder, keysOf, mayHaveLostOrder } from './key-order';
import { JsonNumber, asDouble, isLong, numberText, readDecimal, type NumberPolicy } from './numbers';
import { Opaque, stringifyIfPlain } from './opaque';
import { setOwn, type Json, type JsonObject } from './value';

/** A double holds any 15 digits, unless the exponent is extreme. */
const MAY_NOT_FIT = /[\d.]{16}|\d[eE][+-]?\d{3,}(?![\w"-])/;
const INDEX_AS_KEY = /"\d+"\s*:/;

/** `JSON.parse`, except that numbers which a double would change are read by the policy, and keys keep their order. */
export function parseJson(text: string, numbers?: NumberPolicy): Json {
  const parsed = JSON.parse(text) as Json;
  if (!MAY_NOT_FIT.test(text) && !INDEX_AS_KEY.test(text)) return parsed;
  const guarded = guard(text);
  return guarded ? restore(parsed, JSON.parse(guarded) as Json, numbers) : parsed;
}

/** The same JSON, with long numbers in quotes and `_` before keys that look like indexes. Empty if it has neither. */
function guard(text: string): string {
  const tokens = /"(?:(_*\d+)"(?=\s*:))?|-?\d[\d.eE+-]*/g;
  let guarded = '';
  let copied = 0;
  for (let match; (match = tokens.exec(text));) {
    const [token, key] = match;
    if (token === '"') tokens.lastIndex = endOfString(text, tokens.lastIndex);
    else if (key || (MAY_NOT_FIT.test(token) && isLong(token))) {
      guarded += `${text.slice(copied, match.index)}"${key ? `_${key}` : token}"`;
      copied = tokens.lastIndex;
    }
  }
  return guarded && guarded + text.slice(copied);
}

/** Puts into a parsed value what its guarded twin has kept. It has a stack of its own, since JSON may be deep. */
function restore(parsed: Json, twin: Json, numbers: NumberPolicy | undefined): Json {
  const root = { value: parsed };
  const open: [JsonObject, JsonObject][] = [[root, { value: twin }]];
  while (open.length) {
    const [container, guarded] = open.pop()!;
    const isArray = Array.isArray(container);
    const guardedKeys = Object.keys(guarded);
    const keys = isArray ? guardedKeys : guardedKeys.map((key) => key.replace(/^_(?=_*\d+$)/, ''));
    if (!isArray) inOrder(container, keys);
    keys.forEach((key, at) => {
      const [member, kept] = [container[key], guarded[guardedKeys[at]]];
      if (typeof member === 'number' && typeof kept === 'string')
        setOwn(container, key, readDecimal(kept, numbers));
      else if (isContainer(member) && isContainer(kept)) open.push([member, kept]);
    });
  }
  return root.value;
}

function isContainer(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !(value instanceof Opaque);
}

/** The offset after the quote that closes a string of valid JSON. */
function endOfString(text: string, start: number): number {
  let at = start;
  while (text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at + 1;
}

/** The value as JSON, unless `JSON.stringify` would lose something of it. */
export function stringifyIfFaithful(value: unknown): string | undefined {
  const text = stringifyIfPlain(value);
  return text && mayHaveLostOrder(text) ? undefined : text;
}

/** JSON that is to leave Fanfold: a `jsonNumber` is bare in it, keys are in their order, and bytes are refused. */
export function stringifyJson(value: Json): string {
  return stringifyIfFaithful(value) ?? stringifyMembers(value);
}

function stringifyMembers(value: Json): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (value instanceof JsonNumber) return value.digits;
  if (value instanceof Bytes) {
    throw new FanfoldError('EXPRESSION', 'bytes cannot be put into JSON or text: use toBase64()');
  }
  if (Array.isArray(value)) return `[${value.map(stringifyMembers).join(',')}]`;
  const keys = keysOf(value).filter((key) => value[key] !== undefined);
  return `{${keys.map((key) => `${JSON.stringify(key)}:${stringifyMembers(value[key])}`).join(',')}}`;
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

/** A copy in plain JSON, in which each `jsonNumber` is rounded to a double. */
export function withDoubles(value: Json): Json {
  function round(this: JsonObject, key: string, shown: Json): Json {
    return this[key] instanceof JsonNumber ? asDouble(this[key]) : shown;
  }
  return JSON.parse(JSON.stringify(value, round)) as Json;
}
