import type { Payload, PayloadCodec } from '@temporalio/common';
import type { PageCodec } from '../store/objects';
import { decodePayload } from './decode';

const NEWLINE = 10;

/**
 * Passes the store's pages through the codecs, each as one payload. What is stored is a line of JSON with the
 * encoded payload's metadata in base64, and then its data.
 */
export function pageCodec(codecs: readonly PayloadCodec[]): PageCodec | undefined {
  if (!codecs.length) return undefined;
  return {
    async encode(page) {
      let payload: Payload = { metadata: { encoding: Buffer.from('binary/plain') }, data: page };
      for (const codec of codecs) [payload] = await codec.encode([payload]);
      const metadata = mapValues(payload.metadata ?? {}, (value) => Buffer.from(value).toString('base64'));
      return Buffer.concat([Buffer.from(`${JSON.stringify(metadata)}\n`), payload.data ?? Buffer.alloc(0)]);
    },
    async decode(stored, what) {
      const end = stored.indexOf(NEWLINE);
      const written = JSON.parse(stored.toString('utf8', 0, end)) as Record<string, string>;
      const metadata = mapValues(written, (value) => Buffer.from(value, 'base64'));
      const { data } = await decodePayload(codecs, { metadata, data: stored.subarray(end + 1) }, what);
      return Buffer.from(data ?? []);
    },
  };
}

function mapValues<From, To>(record: Record<string, From>, convert: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, convert(value)]));
}
