import { Admission, type Holds, type Start } from '../loop/admission';
import type { PlanNode, StepNode } from '../plan';
import type { Item, NodeRun, Scope } from '../run';
import type { Awaitable } from '../../platform/values/value';
import { SystemClock } from './clock';
import type { Groups } from './groups';
import type { Interrupt } from './interrupt';
import type { Job } from './job';
import type { Bookmark } from './resumable';

/** Where in an activity something runs. */
export interface Surroundings {
  job: Job;
  interrupt: Interrupt;
  /** Those of the outermost loop, or else of the run. */
  holds: Holds;
  transaction?: unknown;
  /** Only for a node that has the activity to itself. */
  bookmark?: Bookmark;
  /** Those of the innermost loop, if it has a bulk node. */
  groups?: Groups;
  /** Absent where nothing calls out. */
  memory?: Memory;
  /** A worker was lost while it may have had this in flight. */
  followsCrash?: boolean;
  /** Gives the run of a node that calls a user's own activity or workflow. `prepare` has the call as its result. */
  callForeign?(around: Surroundings, node: StepNode, prepare: () => Awaitable<NodeRun>): Awaitable<NodeRun>;
  /** The runs of quick nodes by name, where an item is gone through twice: up to such a call, and after it. */
  ran?: Record<string, NodeRun>;
}

/** The record of the steps of the innermost item, or of a top-level node. */
export interface Memory {
  item: Pick<Item, 'steps'>;
  /** The steps whose request is not in the record yet. Working that out is left until somebody needs it. */
  unrecorded: [PlanNode, Scope][];
  /** Resolves once the record as it is now will survive a crash, or the work is interrupted. */
  save(): Promise<void>;
}

/** The surroundings of one item. They are spelt out, since a spread is a measurable part of a quick item. */
export function forItem(around: Surroundings, memory: Memory | undefined): Surroundings {
  const { job, interrupt, holds, transaction, groups, followsCrash, callForeign, ran } = around;
  return {
    job,
    interrupt,
    holds,
    transaction,
    bookmark: undefined,
    groups,
    memory,
    followsCrash,
    callForeign,
    ran,
  } satisfies Record<keyof Surroundings, unknown>;
}

/** Waits until neither a pause nor a `Retry-After` holds this kind of start back, or the work is interrupted. */
export function awaitTurn(
  { holds, interrupt }: Surroundings,
  start: Start,
  admission?: Admission,
): Awaitable<void> {
  if (!admission && !holds.paused && (!holds.until || holds.until <= Date.now())) return;
  return wait(admission ?? new Admission(new SystemClock(), holds), start, interrupt);
}

async function wait(admission: Admission, start: Start, interrupt: Interrupt): Promise<void> {
  const unlisten = interrupt.listen(() => admission.clock.notify());
  while (!interrupt.fired && !admission.admits(start)) await admission.wait(start, () => interrupt.fired);
  admission.claim();
  unlisten();
}
