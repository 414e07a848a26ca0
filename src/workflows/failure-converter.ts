import {
  DefaultFailureConverter,
  type Payload,
  type PayloadConverter,
  type ProtoFailure,
  type SerializationContext,
} from '@temporalio/common';
import { HAS_CODEC_GLOBAL } from '../protocol/codec';
import { FOREIGN_ACTIVITY_ID } from '../protocol/foreign';
import { WORKFLOW_TYPES } from '../protocol/pipeline';

class FailureConverter extends DefaultFailureConverter {
  /** A user's own failure may carry what cannot be read here, such as a protobuf. That must not hold up the run. */
  override failureToError(
    failure: ProtoFailure,
    converter: PayloadConverter,
    context?: SerializationContext,
  ): Error {
    return super.failureToError(failure, isForeign(failure) ? lenient(converter) : converter, context);
  }
}

function isForeign({
  activityFailureInfo: activity,
  childWorkflowExecutionFailureInfo: child,
}: ProtoFailure): boolean {
  if (child) return !WORKFLOW_TYPES.includes(child.workflowType?.name ?? '');
  return activity?.activityId?.startsWith(FOREIGN_ACTIVITY_ID) ?? false;
}

function lenient(converter: PayloadConverter): PayloadConverter {
  return {
    toPayload: (value) => converter.toPayload(value),
    fromPayload<T>(payload: Payload): T {
      try {
        return converter.fromPayload(payload);
      } catch {
        return undefined as T;
      }
    },
  };
}

/** Moves a failure's message and stack into a payload, where the worker has a codec to encode it. */
export const failureConverter = new FailureConverter({
  encodeCommonAttributes: HAS_CODEC_GLOBAL in globalThis,
});
