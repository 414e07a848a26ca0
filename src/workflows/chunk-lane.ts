import { ActivityFailure, TimeoutFailure, isCancellation } from '@temporalio/workflow';
import { WORKER_TAKEN, type LaneInput, type LaneMessage, type Progress } from '../protocol/loop';
import { LOST_WORKER, detailsOf, flushDeadPolls, remote } from './proxies';
import { causeOf } from './failures';

/** Runs a lane as one activity, until that ends, is cancelled or is lost with its worker. Gives its last message. */
export async function runChunkLane(input: LaneInput): Promise<LaneMessage> {
  const { name: lane, node, shared, orders } = input;
  const from = orders.lanes[lane].grant?.ranges[0][0];
  // A worker that has a lane of this loop already turns a shared one away, and Temporal offers it to the next.
  const options = shared
    ? { allowEagerDispatch: false, retry: { nonRetryableErrorTypes: [LOST_WORKER] } }
    : { retry: { maximumAttempts: 1 } };
  try {
    const { checkpoint } = await remote(from === undefined ? node : `${node} [${from}…]`, options).runChunk(
      input,
    );
    return { lane, checkpoint, end: {} };
  } catch (error) {
    if (isCancellation(error)) return { lane, end: {} };
    const cause = error instanceof ActivityFailure ? error.cause : undefined;
    if (!(cause instanceof TimeoutFailure)) {
      const failure = causeOf(error);
      // Cancelled just as a worker turned it away, it ends with that refusal.
      if (failure.code === WORKER_TAKEN) return { lane, end: {} };
      return { lane, checkpoint: detailsOf<Progress>(error)?.checkpoint, end: { failure } };
    }
    const { checkpoint, reached = 0, alone } = (cause.lastHeartbeatDetails as Progress | undefined) ?? {};
    await flushDeadPolls();
    const hasSaved = Object.keys(checkpoint?.counts ?? {}).length > 0;
    return { lane, checkpoint, end: { loss: { hasSaved, reached, alone } } };
  }
}
