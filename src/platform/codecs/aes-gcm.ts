import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import type { Payload, PayloadCodec } from '@temporalio/common';
import type * as proto from '@temporalio/proto';
import { FanfoldError } from '../values/errors';
import { encodingOf } from './decode';

const ENCODING = 'binary/encrypted';
const KEY_ID = 'encryption-key-id';
const KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

export interface AesGcmOptions {
  /** Keys of 32 bytes by their ids, as bytes or in base64. Keep one for as long as what it encrypted is kept. */
  keys: Record<string, Uint8Array | string | undefined>;
  /** The id of the key that encrypts. With one key it may be left out. */
  current?: string;
}

/** A codec that encrypts with AES-256-GCM. Each payload names its key, so keys can rotate. */
export function aesGcmCodec({ keys: given, current }: AesGcmOptions): PayloadCodec {
  const keys = new Map(Object.entries(given ?? {}).map(([id, key]) => [id, checkKey(id, key)]));
  const currentId = current ?? (keys.size === 1 ? [...keys.keys()][0] : '');
  const currentKey = keys.get(currentId);
  if (!currentKey) {
    const ids = [...keys.keys()].join(', ') || 'there are none';
    throw new FanfoldError('CODEC', `"current" must be the id of one of the keys (${ids}).`);
  }

  // The messages take long to load, and most programs that import this package have no codec.
  const { temporal } = createRequire(__filename)('@temporalio/proto') as typeof proto;
  const Message = temporal.api.common.v1.Payload;
  const metadata = { encoding: Buffer.from(ENCODING), [KEY_ID]: Buffer.from(currentId) };
  return {
    async encode(payloads) {
      return payloads.map((payload) => ({
        metadata: { ...metadata },
        data: encrypt(currentKey, Message.encode(payload).finish()),
      }));
    },
    async decode(payloads) {
      return payloads.map((payload) =>
        encodingOf(payload) === ENCODING ? Message.decode(decrypt(keys, payload)) : payload,
      );
    },
  };
}

function checkKey(id: string, given: Uint8Array | string | undefined): Buffer {
  const key = typeof given === 'string' ? Buffer.from(given, 'base64') : Buffer.from(given ?? []);
  if (key.length === KEY_BYTES) return key;
  throw new FanfoldError(
    'CODEC',
    `The key "${id}" has ${key.length} bytes, and must have ${KEY_BYTES}. "openssl rand -base64 32" makes one.`,
  );
}

function encrypt(key: Buffer, content: Uint8Array): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv('aes-256-gcm', key, nonce);
  return Buffer.concat([nonce, cipher.update(content), cipher.final(), cipher.getAuthTag()]);
}

function decrypt(keys: Map<string, Buffer>, { metadata, data }: Payload): Buffer {
  const id = Buffer.from(metadata?.[KEY_ID] ?? []).toString();
  const key = keys.get(id);
  if (!key)
    throw new FanfoldError('CODEC', `it was encrypted with the key "${id}", which is not among the keys`);
  try {
    const decipher = createDecipheriv('aes-256-gcm', key, data!.subarray(0, NONCE_BYTES), {
      authTagLength: TAG_BYTES,
    }).setAuthTag(data!.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(data!.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
  } catch (cause) {
    throw new FanfoldError('CODEC', `the key "${id}" is not the one that encrypted it, or it was changed`, {
      cause,
    });
  }
}
