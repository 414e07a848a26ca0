import {
  CancellationScope,
  defineSignal,
  getExternalWorkflowHandle,
  patched,
  setDefaultSignalHandler,
  setHandler,
  sleep,
  startChild,
  upsertMemo,
  workflowInfo,
  type ChildWorkflowOptions,
  type Workflow,
  type WorkflowResultType,
} from '@temporalio/workflow';
import {
  BUDGET_SIGNAL,
  CONTROL_SIGNAL,
  PAUSED_MEMO,
  PAUSE_SIGNAL,
  RESUME_SIGNAL,
  TUNE_SIGNAL,
  type BudgetMessage,
  type ControlMessage,
  type Inherited,
  type Tune,
} from '../protocol/control';
import { timing } from './proxies';

const pause = defineSignal(PAUSE_SIGNAL);
const resume = defineSignal(RESUME_SIGNAL);
const tune = defineSignal<[Tune]>(TUNE_SIGNAL);
const budget = defineSignal<[BudgetMessage]>(BUDGET_SIGNAL);
const fromParent = defineSignal<[ControlMessage]>(CONTROL_SIGNAL);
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

/**
 * Whether a workflow is paused and how its loops are tuned. It passes both on to its children, and a
 * cancellation too.
 */
export class Control {
  paused = false;
  tuning: ControlMessage['tuning'];
  private isAsked: boolean;
  private isReleased = false;
  /** The numbers of the latest messages that it has had, and sent. */
  private heard: number;
  private told = 0;
  private readonly budgets = new Map<string, BudgetMessage>();
  private readonly children = new Set<string>();

  constructor({ paused, control, lostAfterMs }: Inherited) {
    this.isAsked = paused;
    this.heard = control?.number ?? 0;
    this.tuning = control?.tuning;
    timing.lostAfterMs = lostAfterMs ?? timing.lostAfterMs;
    this.apply();
    const early = control ? [] : takeEarlySignals();
    setHandler(pause, () => this.setPaused(true), {
      description: 'Starts no more attempts, and interrupts none',
    });
    setHandler(resume, () => this.setPaused(false), { description: 'Goes on after a pause' });
    setHandler(tune, (message) => this.tune(message));
    for (const [name, argument] of early) {
      if (name === TUNE_SIGNAL) this.tune(argument as Tune);
      else if (name === PAUSE_SIGNAL || name === RESUME_SIGNAL) this.setPaused(name === PAUSE_SIGNAL);
    }
    setHandler(budget, (message) => this.noteBudget(message));
    setHandler(fromParent, ({ number, paused: isAsked, tuning }) => {
      if (number <= this.heard) return;
      [this.heard, this.isAsked] = [number, isAsked];
      this.apply(tuning);
    });
  }

  /** What the next execution of this workflow starts from. */
  get carried(): Inherited {
    const { paused, tuning, heard: number } = this;
    return { paused, control: { number, paused, tuning }, lostAfterMs: timing.lostAfterMs };
  }

  setPaused(isAsked: boolean): void {
    this.isAsked = isAsked;
    this.apply();
  }

  noteBudget(message: BudgetMessage): void {
    if (message.number <= (this.budgets.get(message.loop)?.number ?? 0)) return;
    this.budgets.set(message.loop, message);
    this.apply();
  }

  /** After a timeout or a Stop, no pause holds back the clean-up. */
  release(): void {
    if (this.paused && !patched('stop-ends-pause')) return;
    this.isReleased = true;
    this.apply();
  }

  /**
   * Runs a child to its end. If the current scope is cancelled, the child is asked to stop and is still
   * awaited, since it then has a partial result to give. A child that has no loops to hold need not be `steered`.
   */
  async runChild<Child extends Workflow>(
    type: string,
    { steered = true, ...options }: ChildWorkflowOptions & { workflowId: string; steered?: boolean },
    input: Omit<Parameters<Child>[0], keyof Inherited>,
  ): Promise<WorkflowResultType<Child>> {
    const { workflowId } = options;
    const { message: control, paused, tuning } = this;
    const inherited: Inherited = { paused: paused && steered, control, lostAfterMs: timing.lostAfterMs };
    const child = await CancellationScope.nonCancellable(() =>
      startChild(type, {
        workflowTaskTimeout: workflowInfo().taskTimeoutMs,
        ...options,
        args: [{ ...input, ...inherited }],
      }),
    );
    if (steered) this.children.add(workflowId);
    if (steered && (this.paused !== paused || this.tuning !== tuning)) this.tell(workflowId);

    let ended = false;
    onCancel(() => {
      if (!ended) cancelWorkflow(workflowId);
    });
    try {
      return (await child.result()) as WorkflowResultType<Child>;
    } finally {
      ended = true;
      this.children.delete(workflowId);
    }
  }

  private tune({ loop, ...change }: Tune): void {
    this.apply({ ...this.tuning, [loop]: { ...this.tuning?.[loop], ...change } });
  }

  private get message(): ControlMessage {
    return { number: this.told, paused: this.paused, tuning: this.tuning };
  }

  private apply(tuning = this.tuning): void {
    const paused =
      !this.isReleased && (this.isAsked || [...this.budgets.values()].some(({ isSpent }) => isSpent));
    if (paused === this.paused && tuning === this.tuning) return;
    if (paused !== this.paused) upsertMemo({ [PAUSED_MEMO]: paused || null });
    [this.paused, this.tuning] = [paused, tuning];
    this.told++;
    for (const workflowId of this.children) this.tell(workflowId);
  }

  /** A child that has just ended needs no telling. */
  private tell(workflowId: string): void {
    signalWorkflow(workflowId, CONTROL_SIGNAL, this.message).catch(ignore);
  }
}

/**
 * The signals that came before a worker took the workflow up, in their order. Left to Temporal, each handler would get
 * all of its own at once, and a resume would always beat a pause, as it did in version 1.
 */
function takeEarlySignals(): [name: string, argument: unknown][] {
  const early: [string, unknown][] = [];
  setDefaultSignalHandler((name, argument) => void early.push([name, argument]));
  setDefaultSignalHandler(undefined);
  if (!early.length || patched('signals-in-order')) return early;
  return [PAUSE_SIGNAL, RESUME_SIGNAL].flatMap((wanted) => early.filter(([name]) => name === wanted));
}

/** By workflow id alone, so that it follows a continue-as-new. It rejects if the workflow has ended. */
export function signalWorkflow(workflowId: string, signal: string, argument: unknown): Promise<void> {
  return CancellationScope.nonCancellable(() =>
    getExternalWorkflowHandle(workflowId).signal(signal, argument),
  );
}

export function cancelWorkflow(workflowId: string): void {
  CancellationScope.nonCancellable(() => getExternalWorkflowHandle(workflowId).cancel()).catch(ignore);
}
