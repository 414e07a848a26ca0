import { CancellationScope, continueAsNew, defineQuery, setHandler } from '@temporalio/workflow';
import type { Source } from '../engine/loop/loop-record';
import { itemCounts } from '../engine/report';
import type { NodeRun } from '../engine/run';
import { stopAfter, type Interruption } from '../engine/loop/verdict';
import { PROGRESS_QUERY, type LoopInput, type LoopProgress, type OpenedLoop } from '../protocol/loop';
import type { NodeResult } from '../protocol/pipeline';
import { guarded } from './proxies';
import { Control, atTime, detachedScope, onCancel } from './control';
import { Coordinator } from './coordinator';
import { causeOf, workflowFailure } from './failures';
import type { LoopState } from './loop-state';

const progressQuery = defineQuery<LoopProgress | undefined>(PROGRESS_QUERY);

/** One For-Each, from reading its source to its End. Even when it is cancelled it returns, with what it has. */
export async function runLoop(input: LoopInput): Promise<NodeResult> {
  const { job, loop, scope, outermost, runDeadline, continued } = input;
  // Version 1 gave other commands, so there is no going on from its history. Its parent starts it again.
  if (!input.control)
    throw workflowFailure({ code: 'VERSION', message: 'An earlier release began this loop' });
  const startedAt = continued?.startedAt ?? Date.now();
  const control = new Control(input);
  const items = detachedScope();
  let state: LoopState | undefined;
  let coordinator: Coordinator | undefined;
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
  setHandler(progressQuery, () => coordinator?.progress, {
    description: "The loop's counts, as far as its workflow knows them",
  });

  const run = await CancellationScope.nonCancellable(async (): Promise<NodeRun | undefined> => {
    const { timeoutMs } = loop;
    if (timeoutMs !== undefined)
      atTime(startedAt + timeoutMs, () => interrupt({ cause: 'loopTimeout', afterMs: timeoutMs }));
    try {
      const opened = continued?.opened ?? (await open(input));
      if (opened.kind === 'node') return opened.run;
      state = { job, loop, control, items, opened };
      coordinator = new Coordinator(state, outermost, continued?.lanes);
      if (!(await coordinator.run())) return undefined;
      const cause = interruption;
      const closed = await guarded({ summary: loop.end }, (activities, tries) =>
        activities.closeLoop(job, loop.name, opened, cause, tries),
      );
      return closed!.run;
    } catch (error) {
      return { status: 'failed', error: causeOf(error), ...(state && whatItHas(state, !scope.parent)) };
    }
  });

  if (!run) {
    const carried = { startedAt, opened: state!.opened, lanes: coordinator!.lanes.state };
    return continueAsNew<typeof runLoop>({
      job,
      loop,
      scope,
      outermost,
      runDeadline,
      interruption,
      ...control.carried,
      continued: carried,
    });
  }
  return {
    kind: 'node',
    node: loop.name,
    run: { ...run, dispatch: state?.opened.dispatch, durationMs: Date.now() - startedAt },
  };
}

async function open({ job, loop, scope, outermost, step }: LoopInput): Promise<OpenedLoop | NodeResult> {
  const tries = { made: 0, lost: 0, steps: step && { [loop.name]: step } };
  const opened = await guarded({ summary: loop.name, policy: loop.retry, tries }, (activities, latest) =>
    activities.openLoop({ job, node: loop.name, scope, outermost }, latest),
  );
  return opened!;
}

/** What a loop that the engine could not finish still reports, and what it leaves for a retry if that is all there is. */
function whatItHas({ opened, hasLostItems }: LoopState, isOutermost: boolean): Partial<NodeRun> {
  const { total, source, checkpoint } = opened;
  const { fold, journal } = checkpoint;
  return {
    inner: fold.tallies,
    items: isOutermost ? itemCounts(total, fold) : undefined,
    trail: hasLostItems
      ? undefined
      : { total, source: source as unknown as Source, journal, stoppedAt: fold.stop?.index },
  };
}
