import type { AuditEntry, ErrorInfo, ExecutionStep } from '../../../formats/dataflow';
import type { DataflowReport } from '../../../formats/dataflow/protocol';
import type { TraceStep } from '../api';

type Place = Partial<Pick<ExecutionStep, 'workflow_id' | 'task_id' | 'loop_counter' | 'element_index'>>;

function keyOf(place: Place, counter = place.loop_counter): string {
  return JSON.stringify([place.workflow_id, place.task_id, counter, place.element_index]);
}

/**
 * A run's steps, from three records of which none has all. The trace has no statuses, and lacks each task that
 * ended its workflow. The audit trail has both, but may be cut short. The errors do not say which sweep of a loop.
 */
export function stepsOf({ message, trace, omitted }: DataflowReport): TraceStep[] {
  const { audit_trail: audit = [], errors = [] } = message ?? {};
  const entries = new Map(audit.map((entry) => [keyOf(entry), entry]));
  const faults = new Map(errors.filter((error) => error.task_id).map((error) => [keyOf(error), error]));

  const steps: (ExecutionStep | AuditEntry | ErrorInfo)[] = trace
    ? withUntraced(trace.steps, audit)
    : [...audit];
  const shown = new Set(steps.map((step) => keyOf({ ...step, loop_counter: undefined })));
  const unshown = [...faults].flatMap(([key, error]) => (shown.has(key) ? [] : error));

  const reasons = reasonsOf(audit, errors, trace?.steps ?? []);

  return (trace ? [...steps, ...unshown] : [...unshown, ...steps]).map((step): TraceStep => {
    const {
      result,
      duration_us: micros,
      changes,
      loop_counter: loopCounter,
    } = step as Partial<ExecutionStep>;
    const entry = entries.get(keyOf(step));
    const fault = faults.get(keyOf({ ...step, loop_counter: undefined }));
    let status: TraceStep['status'] = omitted?.auditEntries ? 'unknown' : 'completed';
    if (result === 'skipped') status = 'skipped';
    else if (entry) status = entry.status >= 400 ? 'failed' : 'completed';
    else if (fault && loopCounter === undefined) status = 'failed';
    return {
      workflow: step.workflow_id ?? '',
      task: step.task_id ?? null,
      status,
      error: status === 'failed' ? (reasons.get(keyOf(step)) ?? fault?.message) : undefined,
      durationMs: micros === undefined ? undefined : micros / 1000,
      loopCounter,
      elementIndex: step.element_index,
      changes: omitted?.changes ? undefined : (changes ?? entry?.changes),
    };
  });
}

/** Why each audited step failed. An error that a function only records, as `validation` does, names no task. */
function reasonsOf(audit: AuditEntry[], errors: ErrorInfo[], traced: ExecutionStep[]): Map<string, string> {
  const unnamed = (list: ErrorInfo[]): string[] =>
    list.filter((error) => !error.workflow_id).map(({ message }) => message);
  const recorded = new Map<string, string[]>();
  let before: ErrorInfo[] | undefined = [];
  for (const step of traced.filter(({ result }) => result === 'executed')) {
    if (before && step.message) recorded.set(keyOf(step), unnamed(step.message.errors.slice(before.length)));
    before = step.message?.errors;
  }
  const named = new Map<string, string[]>();
  for (const error of errors)
    (named.get(keyOf(error)) ?? named.set(keyOf(error), []).get(keyOf(error))!).push(error.message);

  const failed = audit.filter(({ status }) => status >= 400);
  const isAlone = failed.filter(({ status }) => status < 500).length === 1;
  // From the last back, since the audit trail may have lost its start.
  return new Map(
    failed.reverse().map((entry) => {
      const own = entry.status >= 500 && named.get(keyOf({ ...entry, loop_counter: undefined }))?.pop();
      const others = recorded.get(keyOf(entry)) ?? (isAlone ? unnamed(errors) : []);
      const unknown = `It ended with status ${entry.status}. The reasons that it gave are among the message’s errors.`;
      return [keyOf(entry), own || others.join('\n') || unknown];
    }),
  );
}

/** Each goes after the step that it follows in the audit trail, and after the tasks that its workflow then skipped. */
function withUntraced(traced: ExecutionStep[], audit: AuditEntry[]): (ExecutionStep | AuditEntry)[] {
  const places = new Map(traced.map((step, at) => [keyOf(step), at]));
  const before = new Map<number, AuditEntry[]>();
  let next = audit.map((entry) => places.get(keyOf(entry))).find((at) => at !== undefined) ?? traced.length;
  if (traced.slice(0, next).every(({ result }) => result === 'skipped')) next = 0;
  for (const entry of audit) {
    const at = places.get(keyOf(entry));
    if (at !== undefined) next = at + 1;
    else {
      const isOwnSkip = (step?: ExecutionStep): boolean =>
        step?.result === 'skipped' &&
        step.workflow_id === entry.workflow_id &&
        step.loop_counter === entry.loop_counter;
      while (isOwnSkip(traced[next])) next++;
      before.set(next, [...(before.get(next) ?? []), entry]);
    }
  }
  return [
    ...traced.flatMap((step, at) => [...(before.get(at) ?? []), step]),
    ...(before.get(traced.length) ?? []),
  ];
}
