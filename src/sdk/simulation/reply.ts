import type { Incoming } from '../../nodes/http/incoming';
import { isObject } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import type { MockReply } from './types';

const FIELDS = ['status', 'headers', 'body'];

/** What a mock gave, as it would have come off the wire. */
export function incomingFrom(given: unknown): Incoming {
  const reply = given ?? {};
  const refuse = (problem: string): never => {
    throw new FanfoldError('MOCK', `its mock must give {status?, headers?, body?}, but ${problem}`, {
      noEffect: true,
    });
  };
  if (!isObject(reply)) refuse('gave no object');
  const other = Object.keys(reply).find((field) => !FIELDS.includes(field));
  if (other !== undefined) refuse(`gave "${other}". Put that in "body"`);
  const { status = 200, headers: named = {}, body } = reply as MockReply;
  if (!Number.isInteger(status) || status < 200 || status > 599)
    refuse(`gave the status ${JSON.stringify(status)}`);

  const [contentType, bytes] = encode(body);
  const headers = Object.entries(named).map(([name, value]) => [
    name.toLowerCase(),
    Array.isArray(value) ? value : `${value}`,
  ]);
  return {
    status,
    headers: { ...(contentType && { 'content-type': contentType }), ...Object.fromEntries(headers) },
    bytes,
    isTooLarge: false,
  };
}

function encode(body: unknown): [contentType: string | undefined, bytes: Buffer] {
  if (body === undefined) return [undefined, Buffer.alloc(0)];
  if (typeof body === 'string') return ['text/plain; charset=utf-8', Buffer.from(body)];
  if (ArrayBuffer.isView(body)) return ['application/octet-stream', Buffer.from(body as Uint8Array)];
  return ['application/json', Buffer.from(JSON.stringify(body))];
}
