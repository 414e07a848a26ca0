import {
  ActivityFailure,
  CancellationScope,
  TimeoutFailure,
  condition,
  isCancellation,
  upsertMemo,
} from '@temporalio/workflow';
import { DRAINING_MEMO, type Caution, type Progress } from '../protocol/loop';
import { MOST_IDLE_LOSSES, WORKER_LOST } from '../protocol/tries';
import { detailsOf, remote } from './activities';
import { workflowFailure } from './failures';
import type { LoopState } from './loop-state';

/** Runs one chunk, until it ends by itself, or is drained by a pause, interrupted, or lost with its worker. */
export async function runChunk(state: LoopState): Promise<void> {
  const { job, loop, control, items, opened, caution } = state;
  const scope = new CancellationScope();
  let ended = false;

  // Temporal's own retry would lose the details if a Stop came after a crash, so the workflow retries.
  const activities = remote(`${loop.name} [${opened.checkpoint.fold.next}…]`, { maximumAttempts: 1 });
  const chunk = scope
    .run(() => activities.runChunk({ job, node: loop.name, opened, caution }))
    .finally(() => (ended = true));
  chunk.catch(() => {});

  await condition(() => ended || control.paused || items.consideredCancelled);
  const drains = !ended && !items.consideredCancelled;
  if (drains) upsertMemo({ [DRAINING_MEMO]: true });
  if (!ended) scope.cancel();
  if (drains) {
    await condition(() => ended || items.consideredCancelled);
    upsertMemo({ [DRAINING_MEMO]: null });
  }

  let progress: Progress | undefined;
  try {
    progress = await chunk;
    if (caution && progress.checkpoint.fold.next >= caution.below) state.caution = undefined;
  } catch (error) {
    const cause = error instanceof ActivityFailure ? error.cause : undefined;
    if (cause instanceof TimeoutFailure) {
      progress = cause.lastHeartbeatDetails as Progress | undefined;
      const idleLosses =
        progress && progress.reached > opened.checkpoint.fold.next ? 0 : (caution?.idleLosses ?? 0) + 1;
      state.caution = { ...afterLoss(state, progress), idleLosses };
      if (idleLosses >= MOST_IDLE_LOSSES) throw workflowFailure(WORKER_LOST);
    } else if (!isCancellation(error)) {
      progress = detailsOf<Progress>(error);
      throw error;
    }
  } finally {
    if (progress) state.opened = { ...opened, checkpoint: progress.checkpoint };
  }
}

/** Narrows down which item is killing workers, if one is. A loss somewhere new casts suspicion on none. */
function afterLoss({ loop, opened, caution }: LoopState, progress: Progress | undefined): Caution {
  if (caution && progress?.alone !== undefined) return { ...caution, guilty: progress.alone };
  const { reached = caution?.below ?? 0, checkpoint = opened.checkpoint } = progress ?? {};
  const below = Math.max(reached, checkpoint.fold.next) + 2 * loop.policy.concurrency;
  if (!caution || checkpoint.fold.next >= caution.below) return { below };
  return { ...caution, below: Math.max(below, caution.below), suspect: true };
}
