import { typeOf } from '../../values/collection';
import { messageOf } from '../../values/errors';
import { exactInteger, parseJson } from '../../values/json';
import type { Value } from '../../values/value';
import type { Evaluation } from '../evaluation';
import { finite } from '../expect';
import { Fault, mismatch } from '../fault';
import { jsonOf, textOf } from '../text';
import { unary, type Builtin } from './builtin';
import { readString } from './strings';

const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const BASE64 = /^[\w+/-]*={0,2}$/;
const LONGEST_QUOTE = 60;

function float(run: Evaluation, value: Value): number {
  if (typeof value === 'number') return value;
  if (typeof value !== 'string') throw mismatch('a number or a string', value);
  const text = readString(run, value).trim();
  if (DECIMAL.test(text)) return finite(Number(text));
  // Text is quoted whole or not at all: a part of a secret would not be recognised and hidden.
  throw new Fault(`${value.length > LONGEST_QUOTE ? 'the text' : `"${value}"`} is not a number`);
}

function int(run: Evaluation, value: Value): number {
  const whole = finite(Math.trunc(float(run, value)));
  if (typeof value === 'number' || Number.isSafeInteger(whole)) return whole;
  const digits = (value as string).trim();
  if (/^-?\d+$/.test(digits) && exactInteger(digits) === whole) return whole;
  throw new Fault('the integer is beyond 2^53, and would be rounded', { hint: ' Keep it as a string.' });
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
  checkNumbers(parsed);
  return parsed;
}

/** `1e999` is valid JSON, and parses as infinity. */
function checkNumbers(value: Value): void {
  if (typeof value === 'number') finite(value);
  else if (typeof value === 'object' && value !== null) Object.values(value).forEach(checkNumbers);
}

function toBase64(run: Evaluation, value: Value): string {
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
  string: unary(textOf),
  type: unary((_, value) => typeOf(value)),
  toJSON: unary((run, value) => jsonOf(run, value)),
  fromJSON: unary(fromJSON),
  toBase64: unary(toBase64),
  fromBase64: unary(fromBase64),
};
