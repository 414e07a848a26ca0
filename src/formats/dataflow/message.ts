import type { Json, JsonObject } from '../../platform/values/value';

// The message and the trace, in the JSON form of dataflow-rs. Keys are listed in its order.

/** The version of dataflow-rs whose behaviour is followed. Workflows read it as `metadata.engine_version`. */
export const ENGINE_VERSION = '3.15.0';

export const ROOTS = ['data', 'metadata', 'temp_data'];

export interface Message {
  id: string;
  payload: Json;
  context: JsonObject;
  audit_trail: AuditEntry[];
  errors: ErrorInfo[];
}

export interface Change {
  path: string;
  old_value: Json;
  new_value: Json;
  removed?: true;
}

export interface AuditEntry {
  workflow_id: string;
  task_id: string;
  timestamp: string;
  changes: Change[];
  status: number;
  loop_counter?: number;
  element_index?: number;
}

export interface ErrorInfo {
  code: string;
  message: string;
  path: string | null;
  workflow_id?: string;
  task_id?: string;
  timestamp?: string;
  detail?: string;
  element_index?: number;
}

export interface ExecutionStep {
  workflow_id: string;
  /** Null for a skipped workflow. */
  task_id: string | null;
  result: 'executed' | 'skipped';
  message?: Message;
  mapping_contexts?: JsonObject[];
  started_at?: string;
  duration_us?: number;
  /** Empty if the task wrote nothing, and absent if changes were not asked for. */
  changes?: Change[];
  loop_counter?: number;
  element_index?: number;
}

export interface ExecutionTrace {
  steps: ExecutionStep[];
  truncated?: true;
}

/** What a run's settings left out of its message. This one is Fanfold's own. */
export interface Omitted {
  auditEntries?: number | 'all';
  changes?: true;
}
