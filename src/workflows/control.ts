import {
  CancellationScope,
  defineSignal,
  getExternalWorkflowHandle,
  setHandler,
  sleep,
  startChild,
  upsertMemo,
  type ChildWorkflowOptions,
  type Workflow,
  type WorkflowResultType,
} from '@temporalio/workflow';
import { PAUSED_MEMO, PAUSE_SIGNAL, RESUME_SIGNAL } from '../protocol/pipeline';

const pause = defineSignal(PAUSE_SIGNAL);
const resume = defineSignal(RESUME_SIGNAL);
const ignore = (): void => {};

/** Calls `listener` when the current scope is cancelled. */
export function onCancel(listener: () => void): void {
  const scope = CancellationScope.current();
  if (scope.consideredCancelled) listener();
  else scope.cancelRequested.catch(listener);
}

/** Calls `action` at a time, or now if that has passed. The timer does not hold the workflow open. */
export function atTime(time: number, action: () => void): void {
  if (time <= Date.now()) return action();
  CancellationScope.nonCancellable(() => sleep(time - Date.now(), { summary: 'Timeout' })).then(
    action,
    ignore,
  );
}

/** A scope that only its own `cancel` cancels. */
export function detachedScope(): CancellationScope {
  return new CancellationScope({ cancellable: true, parent: new CancellationScope({ cancellable: false }) });
}

/** A workflow's pause switch, and its children, to which it passes on a pause and a cancellation. */
export class Control {
  private readonly children = new Set<string>();

  constructor(public paused: boolean) {
    if (paused) upsertMemo({ [PAUSED_MEMO]: true });
    setHandler(pause, () => this.setPaused(true), {
      description: 'Starts no more items, and interrupts none',
    });
    setHandler(resume, () => this.setPaused(false), { description: 'Goes on after a pause' });
  }

  /**
   * Runs a child to its end. If the current scope is cancelled, the child is asked to stop and is still
   * awaited, since it then has a partial result to give.
   */
  async runChild<Child extends Workflow>(
    type: string,
    options: ChildWorkflowOptions & { workflowId: string },
    input: Omit<Parameters<Child>[0], 'paused'>,
  ): Promise<WorkflowResultType<Child>> {
    const { workflowId } = options;
    const { paused } = this;
    const child = await CancellationScope.nonCancellable(() =>
      startChild(type, { ...options, args: [{ ...input, paused }] }),
    );
    this.children.add(workflowId);
    if (this.paused !== paused) this.tell(workflowId);

    let ended = false;
    onCancel(() => {
      if (!ended)
        CancellationScope.nonCancellable(() => getExternalWorkflowHandle(workflowId).cancel()).catch(ignore);
    });
    try {
      return (await child.result()) as WorkflowResultType<Child>;
    } finally {
      ended = true;
      this.children.delete(workflowId);
    }
  }

  private setPaused(paused: boolean): void {
    if (paused === this.paused) return;
    this.paused = paused;
    upsertMemo({ [PAUSED_MEMO]: paused || null });
    for (const workflowId of this.children) this.tell(workflowId);
  }

  /** By workflow id alone, so that it follows a continue-as-new. A child that has just ended needs no telling. */
  private tell(workflowId: string): void {
    const signal = this.paused ? pause : resume;
    CancellationScope.nonCancellable(() => getExternalWorkflowHandle(workflowId).signal(signal)).catch(
      ignore,
    );
  }
}
