import type { Client } from '@temporalio/client';
import type { LocalWorkers } from '../../platform/hosting/local-workers';
import type { Target } from '../../platform/hosting/target';
import type { Store } from '../../platform/store/store';

/** Where runs are read from. */
export interface Deployment {
  readonly temporal: Client;
  readonly store: Store;
  readonly target: Target;
  /** Only on the embedded server. */
  readonly workers?: LocalWorkers;
  hasWorker(taskQueue: string): Promise<boolean>;
  temporalUrl(id: string, runId: string): string | undefined;
}
