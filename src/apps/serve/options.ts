import type { TargetOptions } from '../../platform/hosting/target';
import type { ExecutionOptions } from '../../platform/hosting/worker/options';
import type { ScheduleSummary } from '../../sdk/client/schedules';

/** On a cluster the workers have their own execution options, and only `plugins` and `secrets` count here. */
export interface ServeOptions extends TargetOptions, ExecutionOptions {
  /** One of the pipelines' `environments`. Default: `FANFOLD_ENV`. */
  env?: string;
  /** Default: 127.0.0.1. */
  host?: string;
  /** Default: 8278. 0 takes a free one. */
  port?: number;
}

export interface Server {
  /** Such as `http://127.0.0.1:8278`. */
  url: string;
  webhooks: { pipeline: string; url: string }[];
  schedules: ScheduleSummary[];
  /** Resolves once it has been closed, and rejects if its worker breaks. */
  closed: Promise<void>;
  /** Finishes the requests and the items in flight. The schedules stay. */
  close(): Promise<void>;
}
