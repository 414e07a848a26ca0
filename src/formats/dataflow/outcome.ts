import { messageOf } from '../../platform/values/errors';
import type { JsonObject } from '../../platform/values/value';
import type { Change, ErrorInfo } from './message';

const HALT_STATUS = 299;

/** What comes before the text of each kind of hard error. A handler's own code has nothing. */
const PREFIXES = new Map([
  ['VALIDATION_ERROR', 'Validation error: '],
  ['TASK_ERROR', 'Task error: '],
  ['WORKFLOW_ERROR', 'Workflow error: '],
  ['FUNCTION_NOT_FOUND', 'Function not found: '],
  ['FUNCTION_ERROR', 'Function execution error: '],
  ['LOGIC_ERROR', 'Logic evaluation error: '],
  ['HTTP_ERROR', 'HTTP error: '],
  ['TIMEOUT_ERROR', 'Timeout error: '],
  ['IO_ERROR', 'IO error: '],
  ['DESERIALIZATION_ERROR', 'Deserialization error: '],
  ['UNKNOWN_ERROR', 'Unknown error: '],
]);

export interface HardError {
  code: string;
  message: string;
  detail?: string;
}

export type TaskOutcome = 'success' | 'skip' | 'halt' | { status: number };
export type Ending = TaskOutcome | { error: HardError };

/** An error that a function records without failing. */
export type AddedError = Pick<ErrorInfo, 'code' | 'message'> & { path?: string };

export interface Timing {
  started_at: string;
  duration_us: number;
}

/** What a task did, or one call of a `for_each`. */
export interface TaskResult {
  ending: Ending;
  changes: Change[];
  errors: AddedError[];
  timing: Timing;
  /** The context before each mapping. */
  contexts?: JsonObject[];
  /** Its error fails the workflow even under `continue_on_error`: the elements after it were never called. */
  fatal?: true;
}

export function hardError(code: string, text: string): HardError {
  return { code, message: `${PREFIXES.get(code) ?? ''}${text}` };
}

/** Whatever a function threw, under its own code if it has one. */
export function hardErrorOf(thrown: unknown): HardError {
  const { code, status, detail } = (thrown ?? {}) as Record<string, unknown>;
  const message = messageOf(thrown);
  const error = hardError(
    typeof code === 'string' && code ? code : 'TASK_ERROR',
    code === 'HTTP_ERROR' ? `${typeof status === 'number' ? status : 0} - ${message}` : message,
  );
  return typeof detail === 'string' ? { ...error, detail } : error;
}

export function errorIn(ending: Ending): HardError | undefined {
  return typeof ending === 'object' && 'error' in ending ? ending.error : undefined;
}

/** The status of the audit entry. A skip has neither. */
export function statusOf(ending: Ending): number | undefined {
  if (typeof ending === 'object') return 'error' in ending ? 500 : ending.status;
  return { success: 200, halt: HALT_STATUS, skip: undefined }[ending];
}

/** Whether no later step, and no later element, is to run. */
export function endsWorkflow(ending: Ending, continueOnError: boolean): boolean {
  return ending === 'halt' || ((statusOf(ending) ?? 0) >= 500 && !continueOnError);
}

/** Starts timing a task's body. The clock is monotonic, so a duration is never negative. */
export function stopwatch(): () => Timing {
  const [startedAt, began] = [Date.now(), performance.now()];
  return () => ({
    started_at: new Date(startedAt).toISOString(),
    duration_us: Math.round((performance.now() - began) * 1000),
  });
}
