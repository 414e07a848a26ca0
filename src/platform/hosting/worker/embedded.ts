import type { OutageListener } from '../../store/objects';
import { plainLog } from '../logging';
import { installRuntime } from '../runtime';
import type { Target } from '../target';
import { assemble } from './assemble';
import type { ExecutionOptions, Worker } from './options';

/** The worker in the process of an embedded client. Temporal's own lines would only be noise there. */
export function createEmbeddedWorker(
  target: Target,
  options: ExecutionOptions,
  onOutage: OutageListener,
): Promise<Worker> {
  const log = options.log ?? plainLog(target.notify);
  return assemble(target, { ...options, log }, installRuntime({ log, level: 'ERROR' }), onOutage);
}
