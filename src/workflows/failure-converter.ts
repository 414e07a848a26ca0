import { DefaultFailureConverter } from '@temporalio/common';
import { HAS_CODEC_GLOBAL } from '../protocol/codec';

/** Moves a failure's message and stack into a payload, where the worker has a codec to encode it. */
export const failureConverter = new DefaultFailureConverter({
  encodeCommonAttributes: HAS_CODEC_GLOBAL in globalThis,
});
