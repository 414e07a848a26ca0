import {
  CancellationScope,
  condition,
  continueAsNew,
  defineQuery,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { Source } from '../engine/checkpoint';
import type { NodeRun } from '../engine/run';
import { stopAfter, type Interruption } from '../engine/verdict';
import { PROGRESS_QUERY, type LoopInput, type LoopProgress, type OpenedLoop } from '../protocol/loop';
import type { NodeResult } from '../protocol/pipeline';
import { guarded } from './activities';
import { runChunk } from './chunk-segment';
import { Control, atTime, detachedScope, onCancel } from './control';
import { causeOf } from './failures';
import { runItems } from './item-segment';
import type { LoopState } from './loop-state';

const progressQuery = defineQuery<LoopProgress | undefined>(PROGRESS_QUERY);

/** One For-Each, from reading its source to its End. Even when it is cancelled it returns, with what it has. */
export async function runLoop(input: LoopInput): Promise<NodeResult> {
  const { job, loop, scope, runDeadline, continued } = input;
  const startedAt = continued?.startedAt ?? Date.now();
  const control = new Control(input.paused);
  const items = detachedScope();
  let state: LoopState | undefined;
  let interruption: Interruption | undefined;

  const interrupt = (reason: Interruption): void => {
    interruption ??= reason;
    items.cancel();
  };
  if (input.interruption) interrupt(input.interruption);
  onCancel(() => {
    const isTimeout = runDeadline && Date.now() >= runDeadline.at;
    interrupt(
      isTimeout
        ? { cause: 'pipelineTimeout', afterMs: runDeadline.limitMs }
        : stopAfter(Date.now() - startedAt),
    );
  });
  setHandler(progressQuery, () => state && progressOf(state), {
    description: "The loop's counts, as far as its workflow knows them",
  });

  const run = await CancellationScope.nonCancellable(async (): Promise<NodeRun | undefined> => {
    const { timeoutMs } = loop;
    if (timeoutMs !== undefined)
      atTime(startedAt + timeoutMs, () => interrupt({ cause: 'loopTimeout', afterMs: timeoutMs }));
    try {
      const opened = continued?.opened ?? (await open(input));
      if (opened.kind === 'node') return opened.run;
      state = { job, loop, control, items, opened, caution: continued?.caution };
      if (!(await runSegments(state))) return undefined;
      const closing = state.opened;
      const closed = await guarded({ summary: loop.end }, (activities, tries) =>
        activities.closeLoop(job, loop.name, closing, interruption, tries),
      );
      return closed!.run;
    } catch (error) {
      return { status: 'failed', error: causeOf(error), trail: state && trailOf(state) };
    }
  });

  if (!run) {
    const { opened, caution } = state!;
    return continueAsNew<typeof runLoop>({
      job,
      loop,
      scope,
      runDeadline,
      interruption,
      paused: control.paused,
      continued: { startedAt, opened, caution },
    });
  }
  return {
    kind: 'node',
    node: loop.name,
    run: { ...run, dispatch: state?.opened.dispatch, durationMs: Date.now() - startedAt },
  };
}

async function open({ job, loop, scope }: LoopInput): Promise<OpenedLoop | NodeResult> {
  const opened = await guarded({ summary: loop.name, policy: loop.retry }, (activities, tries) =>
    activities.openLoop({ job, node: loop.name, scope }, tries),
  );
  return opened!;
}

/** False if the loop must continue as new first. */
async function runSegments(state: LoopState): Promise<boolean> {
  const { control, items } = state;
  const showProgress = (): void => {
    const { succeeded, failed, total, dispatch } = progressOf(state);
    setCurrentDetails(`${succeeded} succeeded and ${failed} failed, of ${total} items (${dispatch})`);
  };
  for (let isFirst = true; ; isFirst = false) {
    showProgress();
    const { fold } = state.opened.checkpoint;
    if (fold.stop || fold.next === state.opened.total || items.consideredCancelled) return true;
    if (!isFirst && workflowInfo().continueAsNewSuggested) return false;
    await condition(() => !control.paused || items.consideredCancelled);
    if (items.consideredCancelled) return true;
    await (state.opened.dispatch === 'chunk' ? runChunk(state) : runItems(state, showProgress));
  }
}

function progressOf({ opened, control, fold = opened.checkpoint.fold }: LoopState): LoopProgress {
  const { total, dispatch } = opened;
  return { total, succeeded: fold.successCount, failed: fold.errorCount, dispatch, paused: control.paused };
}

/** What a loop that the engine could not finish leaves for a retry, if its journal has all that finished. */
function trailOf({ opened, fold }: LoopState): NodeRun['trail'] {
  if (fold) return undefined;
  const { total, source, checkpoint } = opened;
  return {
    total,
    source: source as unknown as Source,
    journal: checkpoint.journal,
    stoppedAt: checkpoint.fold.stop?.index,
  };
}
