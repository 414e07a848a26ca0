import type { Payload, PayloadCodec, SerializationContext } from '@temporalio/common';
import { FanfoldError, messageOf } from '../values/errors';

/** The encodings of Temporal's own payload converters. Any other is a codec's. */
const PLAIN_ENCODINGS = new Set([
  'json/plain',
  'json/protobuf',
  'binary/null',
  'binary/plain',
  'binary/protobuf',
]);

export function encodingOf({ metadata }: Payload): string {
  return Buffer.from(metadata?.encoding ?? []).toString();
}

function isPlain(payload: Payload): boolean {
  return PLAIN_ENCODINGS.has(encodingOf(payload));
}

/** The payload, unless it is still encoded. That is a `CODEC` error, which begins with `what`. */
export function requirePlain(payload: Payload, what: string): Payload {
  if (isPlain(payload)) return payload;
  throw new FanfoldError(
    'CODEC',
    `${what} is encoded as "${encodingOf(payload)}", and the codec for that is not set. Name it with --codec or FANFOLD_CODEC.`,
  );
}

/** The last to decode, in a client. Temporal's SDK would say only that an encoding is unknown. */
export const PLAIN_ONLY: PayloadCodec = {
  encode: async (payloads) => payloads,
  decode: async (payloads) => payloads.map((payload) => requirePlain(payload, 'What Temporal holds')),
};

/** Undoes the codecs, from the last to the first. An error begins with `what`. */
export async function decodePayload(
  codecs: readonly PayloadCodec[],
  payload: Payload,
  what: string,
  context?: SerializationContext,
): Promise<Payload> {
  try {
    for (const codec of codecs.toReversed())
      if (codec !== PLAIN_ONLY) [payload] = await codec.decode([payload], context);
  } catch (cause) {
    throw new FanfoldError('CODEC', `${what} cannot be decoded by the codec: ${messageOf(cause)}.`, {
      cause,
    });
  }
  return requirePlain(payload, what);
}

/** The same codec, but what was written before it was set passes, even if it would refuse that. */
export function passingPlain(codec: PayloadCodec): PayloadCodec {
  async function decodeOne(payload: Payload, context?: SerializationContext): Promise<Payload[]> {
    try {
      return await codec.decode([payload], context);
    } catch (error) {
      if (isPlain(payload)) return [payload];
      throw error;
    }
  }
  return {
    encode: async (payloads, context) => codec.encode(payloads, context),
    decode: async (payloads, context) =>
      payloads.some(isPlain)
        ? (await Promise.all(payloads.map((payload) => decodeOne(payload, context)))).flat()
        : codec.decode(payloads, context),
  };
}
