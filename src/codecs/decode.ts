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

function encodingOf({ metadata }: Payload): string {
  return Buffer.from(metadata?.encoding ?? []).toString();
}

function isPlain(payload: Payload): boolean {
  return PLAIN_ENCODINGS.has(encodingOf(payload));
}

/**
 * Undoes the codecs, from the last to the first. What was written before a codec was set passes, even if that
 * codec would refuse it. What stays encoded is a `CODEC` error, which begins with `what`.
 */
export async function decodePayload(
  codecs: readonly PayloadCodec[],
  payload: Payload,
  what: string,
  context?: SerializationContext,
): Promise<Payload> {
  for (const codec of codecs.toReversed()) {
    try {
      [payload] = await codec.decode([payload], context);
    } catch (cause) {
      if (isPlain(payload)) continue;
      throw new FanfoldError('CODEC', `${what} cannot be decoded by the codec: ${messageOf(cause)}`, {
        cause,
      });
    }
  }
  if (isPlain(payload)) return payload;
  const lack = codecs.length ? 'the codec that is set does not decode that' : 'no codec is set';
  throw new FanfoldError(
    'CODEC',
    `${what} is encoded as "${encodingOf(payload)}", and ${lack}. Name the one that wrote it with --codec or FANFOLD_CODEC.`,
  );
}
