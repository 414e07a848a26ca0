import {
  ActivityFailure,
  CancellationScope,
  TimeoutFailure,
  condition,
  isCancellation,
  upsertMemo,
} from '@temporalio/workflow';
import { MOST_IDLE_LOSSES, WORKER_LOST } from '../../engine/loop/suspicion';
import type { LaneInput, Progress } from '../../protocol/loop';
import { detailsOf, remote } from '../proxies';
import { workflowFailure } from '../failures';
import type { LoopState } from '../loop-state';

/** Awaits one chunk. A worker of today that is given it hands the checkpoint straight back. */
export async function replayChunk(
  { job, loop, control, items, opened }: LoopState,
  losses: { idle: number },
): Promise<void> {
  const scope = new CancellationScope();
  const activities = remote(loop.name, { retry: { maximumAttempts: 1 } });
  let ended = false;
  const chunk = scope
    .run(() => activities.runChunk({ job, node: loop.name, opened } as unknown as LaneInput))
    .finally(() => (ended = true));
  chunk.catch(() => {});

  await condition(() => ended || control.paused || items.consideredCancelled);
  const drains = !ended && !items.consideredCancelled;
  if (drains) upsertMemo({ draining: true });
  if (!ended) scope.cancel();
  if (drains) {
    await condition(() => ended || items.consideredCancelled);
    upsertMemo({ draining: null });
  }

  let progress: Progress | undefined;
  try {
    progress = await chunk;
  } catch (error) {
    const cause = error instanceof ActivityFailure ? error.cause : undefined;
    if (cause instanceof TimeoutFailure) {
      progress = cause.lastHeartbeatDetails as Progress | undefined;
      losses.idle = progress && progress.reached > opened.checkpoint.fold.next ? 0 : losses.idle + 1;
      if (losses.idle >= MOST_IDLE_LOSSES) throw workflowFailure(WORKER_LOST);
    } else if (!isCancellation(error)) {
      progress = detailsOf<Progress>(error);
      throw error;
    }
  } finally {
    if (progress) opened.checkpoint = progress.checkpoint;
  }
}
