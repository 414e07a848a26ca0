import type { Client, ConnectOptions } from './client';
import { openClient } from './open';

export { formatFinding, type Finding } from '../../language/pipeline';
export type { Client, ConnectOptions } from './client';
export type { Run } from './run';
export type * from '../runs/types';
export type * from '../runs/frames';
export type * from '../runs/item-lines';
export type { PruneOptions, PruneResult } from '../runs/prune';
export type { RememberedLine, StateChange } from './remembered';
export type { ScheduleSummary } from './schedules';
export type { CarriedLine, PipelineState } from './states';
export { readText } from './source';
export type { Execution } from './execution';
export { NotEnabledError, loadPlugins, validate, type Validation } from './validate';

/** Connects to the cluster that is set, or else to the embedded server, which it starts if need be. */
export function connect(options: ConnectOptions = {}): Promise<Client> {
  return openClient(options, true);
}
