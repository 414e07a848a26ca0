import type { LogLevel } from '../../nodes/define';
import type { Environment } from '../../nodes/environment';
import type { Registry } from '../../nodes/registry';
import type { Store } from '../../platform/store/store';
import type { Secrets } from './secrets';
import type { Transport } from './transport';

/** What a worker gives its activities. */
export interface Services {
  store: Store;
  registry: Registry;
  environment: Environment;
  secrets: Secrets;
  /** Only in a simulation. */
  transport?: Transport;
  log(level: LogLevel, message: string, fields: Record<string, unknown>): void;
  /** Counts a finished item in the worker's metrics. */
  countItem?(loop: string, failed: boolean): void;
  /** Whether the cluster has Fanfold's search attributes. Setting one that it lacks would stall a workflow. */
  isSearchable(): Promise<boolean>;
  /** The memo with which a workflow that an activity starts gets the same trust as that activity. */
  vouchFor?(workflowId: string, argument: unknown): Record<string, unknown>;
  /** Whether another run is still open. */
  isOpen(run: { id: string; execution: string }): Promise<boolean>;
  /** Aborted when the worker begins to shut down. */
  shutdown: AbortSignal;
  /** A chunk starts items for about this long. */
  chunkMs: number;
  /** For the runs that it compiles: the silence after which a worker is taken to be lost. */
  lostAfterMs?: number;
}
