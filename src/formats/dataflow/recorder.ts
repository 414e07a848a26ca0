import type { Json, JsonObject } from '../../platform/values/value';
import { Context } from './context';
import { copyOf, sortedKeys, weigh } from './json';
import type { AuditEntry, ErrorInfo, ExecutionStep, ExecutionTrace, Message, Omitted } from './message';
import type { TaskResult } from './outcome';
import type { Settings } from './settings';

/** All that is fixed when a run starts. */
export interface Run extends Omit<Settings, 'message'> {
  messageId: string;
  payload: Json;
  startedAt: string;
}

/** A step whose snapshot points into the audit trail and the errors, rather than repeating them. */
export interface RecordedStep extends Omit<ExecutionStep, 'message'> {
  snapshot?: { context: JsonObject; audit: [from: number, to: number]; errors: number };
}

/** What a run has recorded. It only grows, so each part of it is written once. */
export interface Records {
  audit: AuditEntry[];
  errors: ErrorInfo[];
  steps: RecordedStep[];
}

/** What the recorder must remember of the records that it has handed over. */
export interface Totals {
  audit: number;
  errors: number;
  /** The size of the next snapshot, less its context. */
  bytes?: number;
  /** The sizes of the audit entries in `bytes`, if older ones drop out of snapshots. */
  entryBytes?: number[];
  spent: number;
  truncated?: true;
}

export type StepPlace = Pick<ExecutionStep, 'workflow_id' | 'task_id' | 'loop_counter' | 'element_index'>;

function auditLength({ audit }: Run): number {
  return typeof audit === 'number' ? audit : { all: Infinity, none: 0 }[audit];
}

/** Takes down audit entries, errors and trace steps, as far as the run's settings ask for them. */
export class Recorder {
  readonly records: Records = { audit: [], errors: [], steps: [] };
  /** How many of the newest audit entries a snapshot shows. */
  private readonly shown: number;

  constructor(
    private readonly run: Run,
    readonly totals: Totals,
  ) {
    const scope = run.trace?.snapshot_audit_trail ?? 'none';
    this.shown = Math.min(auditLength(run), { full: Infinity, own: 1, none: 0 }[scope]);
    if (this.takesSnapshots())
      totals.bytes ??=
        weigh({ id: run.messageId, payload: run.payload, audit_trail: [], errors: [] }) + 'context'.length;
  }

  audit(entry: AuditEntry): void {
    const { run, totals, shown } = this;
    if (!auditLength(run)) return;
    const kept = run.capture_changes ? entry : { ...entry, changes: [] };
    this.records.audit.push(kept);
    totals.audit++;
    if (!this.takesSnapshots() || !shown) return;
    const bytes = weigh(kept);
    totals.bytes! += bytes;
    if (shown < Infinity && (totals.entryBytes ??= []).push(bytes) > shown)
      totals.bytes! -= totals.entryBytes.shift()!;
  }

  error(error: ErrorInfo): void {
    this.records.errors.push(error);
    this.totals.errors++;
    if (this.takesSnapshots()) this.totals.bytes! += weigh(error);
  }

  skipped({ workflow_id, task_id, loop_counter }: StepPlace): void {
    if (this.run.trace) this.records.steps.push({ workflow_id, task_id, result: 'skipped', loop_counter });
  }

  /** The context before a mapping, if the trace has a use for it. */
  mappingContext(context: Context): JsonObject | undefined {
    return this.run.trace?.mapping_contexts && !this.totals.truncated ? this.redacted(context) : undefined;
  }

  executed(place: StepPlace, { ending, changes, timing, contexts }: TaskResult, context: Context): void {
    const { trace, capture_changes } = this.run;
    if (!trace) return;
    const { workflow_id, task_id, loop_counter, element_index } = place;
    // dataflow-rs takes a step's changes from its audit entry.
    const isAudited = capture_changes && ending !== 'skip' && auditLength(this.run) > 0;
    this.records.steps.push({
      workflow_id,
      task_id,
      result: 'executed',
      snapshot: this.snapshot(context, ending !== 'skip'),
      mapping_contexts: contexts?.length && this.affords(contexts) ? contexts : undefined,
      ...timing,
      changes: trace.changes ? (isAudited ? changes : []) : undefined,
      loop_counter,
      element_index,
    });
  }

  private snapshot(live: Context, hasEntry: boolean): RecordedStep['snapshot'] {
    if (!this.takesSnapshots()) return undefined;
    const { audit, errors, bytes, entryBytes } = this.totals;
    const showsNone = !hasEntry && this.run.trace!.snapshot_audit_trail === 'own';
    const context = this.redacted(live);
    if (!this.affords(context, bytes! - (showsNone ? (entryBytes?.[0] ?? 0) : 0))) return undefined;
    return { context, audit: [showsNone ? audit : Math.max(0, audit - this.shown), audit], errors };
  }

  private takesSnapshots(): boolean {
    return this.run.trace?.snapshots === true && !this.totals.truncated;
  }

  /** Once the budget has been exceeded, nothing more is taken. */
  private affords(value: Json, besides = 0): boolean {
    const { totals } = this;
    if (totals.truncated) return false;
    const left = (this.run.trace!.max_snapshot_bytes || Infinity) - totals.spent;
    const bytes = besides + weigh(value, { mostBytes: left });
    if (bytes <= left) totals.spent += bytes;
    else Object.assign(totals, { truncated: true, entryBytes: undefined });
    return !totals.truncated;
  }

  private redacted(live: Context): JsonObject {
    const copy = new Context(live.snapshot());
    for (const path of this.run.trace!.redact_paths) if (copy.get(path) !== undefined) copy.set(path, null);
    return copy.root;
  }
}

export function assembleMessage(
  run: Run,
  context: JsonObject,
  { audit, errors }: Omit<Records, 'steps'>,
): Message {
  const audit_trail = audit.slice(Math.max(0, audit.length - auditLength(run)));
  return { id: run.messageId, payload: run.payload, context, audit_trail, errors };
}

export function omittedFrom(run: Run, { audit }: Records): Omitted | undefined {
  const kept = auditLength(run);
  const auditEntries = kept ? Math.max(0, audit.length - kept) : 'all';
  if (!auditEntries && run.capture_changes) return undefined;
  return { auditEntries: auditEntries || undefined, changes: !run.capture_changes || undefined };
}

export function traceOf(run: Run, records: Records, { truncated }: Totals): ExecutionTrace {
  const steps = records.steps.map(
    ({ workflow_id, task_id, result, snapshot, mapping_contexts, ...rest }): ExecutionStep => ({
      workflow_id,
      task_id,
      result,
      ...(snapshot && {
        message: assembleMessage(run, snapshot.context, {
          audit: records.audit.slice(...snapshot.audit),
          errors: records.errors.slice(0, snapshot.errors),
        }),
      }),
      ...(mapping_contexts && { mapping_contexts: copyOf(mapping_contexts, sortedKeys) }),
      ...rest,
    }),
  );
  return truncated ? { steps, truncated } : { steps };
}
