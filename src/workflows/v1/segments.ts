import { condition, patched, workflowInfo } from '@temporalio/workflow';
import type { LoopState } from '../loop-state';
import { replayChunk } from './chunk-segment';
import { replayItems } from './item-segment';

// This folder gives the commands that version 1 of `runLoop` gave, so that the executions which that began still
// replay. It must not change. Such a loop ran in segments, from one checkpoint to the next. At the first checkpoint
// that its history does not have yet, it goes on in lanes.

export async function replaySegments(state: LoopState): Promise<'lanes' | 'continueAsNew' | 'close'> {
  const { control, items, opened } = state;
  const losses = { idle: 0 };
  for (let segment = 0; !patched(`lanes-from-segment-${segment}`); segment++) {
    const { fold } = opened.checkpoint;
    if (fold.stop || fold.next === opened.total || items.consideredCancelled) return 'close';
    if (segment && workflowInfo().continueAsNewSuggested) return 'continueAsNew';
    await condition(() => !control.paused || items.consideredCancelled);
    if (items.consideredCancelled) return 'close';
    await (opened.dispatch === 'chunk' ? replayChunk(state, losses) : replayItems(state));
  }
  return 'lanes';
}
