import { Bytes } from '../../../platform/values/bytes';
import { typeOf } from '../../../platform/values/collection';
import { messageOf } from '../../../platform/values/errors';
import { parseJson } from '../../../platform/values/json';
import { DECIMAL, JsonNumber, exactInteger, readDecimal } from '../../../platform/values/numbers';
import type { Awaitable, JsonObject, Value } from '../../../platform/values/value';
import type { Evaluation } from '../evaluation';
import { asNumber, finite } from '../expect';
import { Fault, mismatch, quoted } from '../fault';
import { jsonOf, textOf } from '../text';
import { unary, type Builtin } from './builtin';
import { readString } from './strings';

const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i;
const MOST_DIGITS = 1000;
const BASE64 = /^[\w+/-]*={0,2}$/;

function float(run: Evaluation, value: Value): number {
  if (typeof value === 'number' || value instanceof JsonNumber) return asNumber(value);
  if (typeof value !== 'string') throw mismatch('a number or a string', value);
  const text = readString(run, value).trim();
  if (DECIMAL.test(text)) return finite(Number(text));
  throw new Fault(`${quoted(value)} is not a number`);
}

function jsonNumber(run: Evaluation, value: Value): Value {
  if (typeof value === 'number' || value instanceof JsonNumber) return value;
  if (typeof value !== 'string') throw mismatch('a number or its digits', value);
  if (value.length > MOST_DIGITS || !JSON_NUMBER.test(readString(run, value)))
    throw new Fault(`${quoted(value)} is not a number as JSON spells one`);
  return String(Number(value)) === value ? Number(value) : (new JsonNumber(value) as JsonNumber & JsonObject);
}

function int(run: Evaluation, value: Value): Value {
  if (value instanceof JsonNumber && !/e/i.test(value.digits))
    return readDecimal(value.digits.split('.')[0]) || 0;
  const whole = finite(Math.trunc(float(run, value)));
  if (typeof value !== 'string' || Number.isSafeInteger(whole)) return whole;
  const digits = value.trim();
  if (/^-?\d+$/.test(digits) && exactInteger(digits) === whole) return whole;
  throw new Fault('the integer is beyond 2^53, and would be rounded', {
    hint: ' Use jsonNumber(), or keep it as a string.',
  });
}

function fromJSON(run: Evaluation, value: Value): Value {
  const text = readString(run, value);
  let parsed: Value;
  try {
    parsed = parseJson(text);
  } catch (error) {
    // The parser's message may quote a part of the text, and so of a secret.
    throw new Fault(`the text is not JSON${/ at position \d+/.exec(messageOf(error))?.[0] ?? ''}`);
  }
  run.spend(text.length);
  run.spendOnValue(parsed);
  return parsed;
}

async function bytesToBase64(run: Evaluation, value: Bytes): Promise<string> {
  run.spendOnText(Math.ceil(value.bytes / 3) * 4);
  const chunks: Uint8Array[] = [];
  for await (const chunk of value.chunks()) chunks.push(chunk);
  return Buffer.concat(chunks).toString('base64');
}

function toBase64(run: Evaluation, value: Value): Awaitable<string> {
  if (value instanceof Bytes) return bytesToBase64(run, value);
  const bytes = Buffer.from(readString(run, value));
  run.spendOnText(Math.ceil(bytes.length / 3) * 4);
  return bytes.toString('base64');
}

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

function fromBase64(run: Evaluation, value: Value): string {
  const text = readString(run, value).replace(/\s/g, '');
  if (!BASE64.test(text) || text.length % 4 === 1) throw new Fault('the text is not Base64');
  try {
    return utf8.decode(Buffer.from(text, 'base64'));
  } catch {
    throw new Fault('the decoded bytes are not UTF-8 text');
  }
}

export const CONVERSIONS: Record<string, Builtin> = {
  int: unary(int),
  float: unary(float),
  jsonNumber: unary(jsonNumber),
  string: unary(textOf),
  type: unary((_, value) => typeOf(value)),
  toJSON: unary((run, value) => jsonOf(run, value)),
  fromJSON: unary(fromJSON),
  toBase64: unary(toBase64),
  fromBase64: unary(fromBase64),
};
