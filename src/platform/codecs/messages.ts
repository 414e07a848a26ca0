import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, type Payload, type SerializationContext } from '@temporalio/common';
import type { temporal as proto } from '@temporalio/proto';
import { decodePayload } from './decode';

type Failure = proto.api.failure.v1.IFailure;

/** Temporal's SDKs do not pass these through codecs. */
const NEVER_ENCODED = new Set(['header', 'searchAttributes']);

export interface Decoding {
  /** What the message is part of, for an error. */
  what: string;
  context?: SerializationContext;
  /** Leaves as it is what cannot be decoded, as may be so for what is not Fanfold's. */
  lenient?: boolean;
}

/** Passes every payload in one of Temporal's messages through the client's codecs, and restores failures' texts. */
export async function decodeInPlace(
  temporal: Client,
  message: object,
  { what, context, lenient }: Decoding,
): Promise<void> {
  const { payloadCodecs } = temporal.options.loadedDataConverter;
  const [payloads, failures]: [Payload[], Failure[]] = [[], []];
  collect(message, payloads, failures);
  const undecoded = new Set<Payload>();
  for (const payload of payloads) {
    try {
      const { metadata, data } = await decodePayload(payloadCodecs, payload, what, context);
      Object.assign(payload, { metadata, data });
    } catch (error) {
      if (!lenient) throw error;
      undecoded.add(payload);
    }
  }
  for (const failure of failures) if (!undecoded.has(failure.encodedAttributes!)) restoreTexts(failure);
}

function collect(message: object, payloads: Payload[], failures: Failure[]): void {
  const type = (message as { $type?: { name: string } }).$type?.name;
  if (type === 'Payload') return void payloads.push(message);
  if (type === 'Failure' && (message as Failure).encodedAttributes) failures.push(message);
  for (const [field, value] of Object.entries(message) as [string, unknown][]) {
    if (typeof value === 'object' && value && !ArrayBuffer.isView(value) && !NEVER_ENCODED.has(field))
      collect(value, payloads, failures);
  }
}

function restoreTexts(failure: Failure): void {
  const texts = defaultPayloadConverter.fromPayload<Record<string, unknown> | null>(
    failure.encodedAttributes!,
  );
  if (typeof texts?.message === 'string') failure.message = texts.message;
  if (typeof texts?.stack_trace === 'string') failure.stackTrace = texts.stack_trace;
}
