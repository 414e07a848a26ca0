import { Worker, type WorkerOptions } from '@temporalio/worker';
import { accumulatorActivities } from '../../activities/accumulators';
import type { Log } from '../logging';
import type { Target } from '../target';
import type { Resource } from '../../nodes/environment';
import type { Store } from '../../store/store';
import { messageOf } from '../../values/errors';

/** Embedded runs have a queue each, but share their buffers. */
export function accumulatorQueue({ server, taskQueue }: Target): string {
  return `${server ? 'fanfold' : taskQueue}-accumulators`;
}

/** The worker for the workflows that hold buffers. Few pipelines have any, so it starts on first use. */
export function accumulatorWorker(
  options: WorkerOptions,
  store: Store,
  log: Log,
): Resource<{ worker: Worker; running: Promise<void> }> {
  return {
    async open() {
      const activities = accumulatorActivities(store);
      const worker = await Worker.create({ ...options, activities, enableNonLocalActivities: false });
      return { worker, running: worker.run().catch((error) => log('error', messageOf(error))) };
    },
    close({ worker, running }) {
      worker.shutdown();
      return running;
    },
  };
}
