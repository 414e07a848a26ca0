import { createHash, createHmac } from 'node:crypto';
import { Bytes } from '../../../platform/values/bytes';
import { numberText } from '../../../platform/values/numbers';
import { andThen, type Awaitable, type Value } from '../../../platform/values/value';
import type { Evaluation } from '../evaluation';
import { encode } from '../url';
import { textOf } from '../text';
import { escapeXml } from '../xml-escape';
import { unary, type Builtin } from './builtin';
import { readString } from './strings';

/** Setting up a hash, in steps. */
const HASH_COST = 50;

function urlEncode(run: Evaluation, value: Value): string {
  const encoded = encode(typeof value === 'number' ? numberText(value) : readString(run, value));
  run.spendOnText(encoded.length);
  return encoded;
}

function xmlEscape(run: Evaluation, value: Value): Awaitable<string> {
  return andThen(textOf(run, value), (text) => {
    const escaped = escapeXml(text);
    run.spendOnText(escaped.length);
    return escaped;
  });
}

function sha256(run: Evaluation, value: Value): string {
  if (value instanceof Bytes) return value.sha256;
  run.spend(HASH_COST);
  return createHash('sha256').update(readString(run, value)).digest('hex');
}

function hmacSha256(run: Evaluation, key: Value, [value]: Value[]): Awaitable<string> {
  run.spend(HASH_COST);
  const hmac = createHmac('sha256', readString(run, key));
  if (!(value instanceof Bytes)) return hmac.update(readString(run, value)).digest('hex');
  run.spend(value.bytes / 16);
  return (async () => {
    for await (const chunk of value.chunks()) hmac.update(chunk);
    return hmac.digest('hex');
  })();
}

export const ENCODINGS: Record<string, Builtin> = {
  urlEncode: unary(urlEncode),
  xmlEscape: unary(xmlEscape),
  sha256: unary(sha256),
  hmacSha256: { arity: [2, 2], call: hmacSha256 },
};
