import type { Json, JsonObject } from '../../platform/values/value';
import { ENGINE_VERSION } from './message';
import type { HardError } from './outcome';
import type { Program, Step, Task, Workflow } from './program';
import type { Run, Totals } from './recorder';
import type { Settings } from './settings';

/** Where a run is. */
export interface Cursor {
  workflow: number;
  /** Absent before the workflow's condition, and `between` before each sweep of a loop. */
  phase?: 'setup' | 'between' | 'tasks';
  step: number;
  counter?: number;
}

/** A run between two steps, as plain JSON. */
export interface State {
  cursor: Cursor;
  totals: Totals;
  context: JsonObject;
  /** The array of the current `loop.over`. */
  over?: Json[];
  /** What stopped the run. */
  failure?: HardError;
}

/** A task that the machine cannot run itself. With `elements` it is to be called once for each. */
export interface Callout {
  workflow: Workflow;
  task: Task;
  counter?: number;
  elements?: Json[];
}

export function firstState({ data = {}, metadata, temp_data = {} }: Settings['message'], run: Run): State {
  const { startedAt, channel } = run;
  const stamp = {
    processed_at: startedAt,
    engine_version: ENGINE_VERSION,
    ...(channel !== undefined && { channel }),
  };
  return {
    cursor: { workflow: 0, step: 0 },
    totals: { audit: 0, errors: 0, spent: 0 },
    context: { data, metadata: { ...metadata, ...stamp }, temp_data },
  };
}

export function stepsAt(program: Program, { workflow, phase }: Cursor): Step[] {
  return phase === 'setup' ? program[workflow].setup : program[workflow].steps;
}

/** The task at which a machine stopped to call out. */
export function calloutAt(program: Program, cursor: Cursor): Callout {
  return {
    workflow: program[cursor.workflow],
    task: stepsAt(program, cursor)[cursor.step] as Task,
    counter: cursor.counter,
  };
}
