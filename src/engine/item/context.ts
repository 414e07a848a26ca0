import { time } from '../../platform/system/time';
import { Admission, type Holds, type Start } from '../loop/admission';
import type { StepNode } from '../plan';
import type { NodeRun } from '../run';
import type { Awaitable } from '../../platform/values/value';
import { SystemClock } from './clock';
import type { Groups } from './groups';
import type { Interrupt } from './interrupt';
import type { Job } from './job';
import type { Parking } from './parking';
import type { Bookmark } from './resumable';
import type { StepLog } from './step-log';

/** Where in an activity something runs. */
export interface RunContext {
  job: Job;
  interrupt: Interrupt;
  /** Those of the outermost loop, or else of the run. */
  holds: Holds;
  /** Those of the loops around it that run in this activity, outermost first. */
  admissions?: Admission[];
  /** Set if other workers may have items of its loop. It resolves once they know of each other's servers. */
  compareNotes?: () => Promise<void>;
  transaction?: unknown;
  /** Only for a node that has the activity to itself. */
  bookmark?: Bookmark;
  /** Those of the innermost loop, if it has a bulk node. */
  groups?: Groups;
  /** Set for an item that can wait for its bulk node without promises. */
  parking?: Parking;
  /** Absent where nothing calls out. */
  log?: StepLog;

  /** Makes the call of a user's own activity or workflow, which `call` is as text. */
  callForeign?(context: RunContext, node: StepNode, call: string): Awaitable<NodeRun>;
  /** The runs of quick nodes by name, where an item is gone through twice: up to such a call, and after it. */
  ran?: Record<string, NodeRun>;
  /** On the second of those passes: what came of the call. */
  answer?: NodeRun;
}

/** The context of one item. It is spelt out, since a spread is a measurable part of a quick item. */
export function forItem(context: RunContext, log: StepLog | undefined, parking?: Parking): RunContext {
  const { job, interrupt, holds, admissions, compareNotes, transaction, groups, callForeign, ran, answer } =
    context;
  return {
    job,
    interrupt,
    holds,
    admissions,
    compareNotes,
    transaction,
    bookmark: undefined,
    groups,
    parking,
    log,
    callForeign,
    ran,
    answer,
  } satisfies Record<keyof RunContext, unknown>;
}

/** Whether requests are waiting for a server that is at its limit or down. */
export function isHeld({ holds, job }: RunContext): boolean {
  return holds.until > time.now() || job.servers.hasOutage;
}

/** Waits until neither a pause nor a server's limit holds this kind of start back, or the work is interrupted. */
export function awaitTurn(
  { holds, interrupt }: RunContext,
  start: Start,
  admission?: Admission,
): Awaitable<void> {
  if (!admission && !holds.paused && (!holds.until || holds.until <= time.now())) return;
  return wait(admission ?? new Admission(new SystemClock(), holds), start, interrupt);
}

async function wait(admission: Admission, start: Start, interrupt: Interrupt): Promise<void> {
  const unlisten = interrupt.listen(() => admission.clock.notify());
  while (!interrupt.fired && !admission.admits(start)) await admission.wait(start, () => interrupt.fired);
  admission.claim();
  unlisten();
}
