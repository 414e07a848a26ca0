// One loop over four workers, beside the same loop on one of them.
import path from 'node:path';
import { printRow, ratesOf } from './measure.mjs';
import { withRig } from './rig.mjs';

export function benchWorkers({ folder, rounds, sized }) {
  const options = { home: folder, plugins: [path.join(import.meta.dirname, 'blocking-plugin.cjs')] };
  async function measure({ runLoop }) {
    const over = (workers) => (items) =>
      runLoop(items, { dispatch: 'chunk', concurrency: 32, workers }, { type: 'block', config: { ms: 5 } });
    const { four, one } = await ratesOf(rounds, {
      four: [sized(10_000), over(4)],
      one: [sized(1500), over(1)],
    });
    const work = '`workers: 4`, items that block a worker for 5 ms';
    printRow({ work, ours: four, unit: 'items/s', against: ['one worker', one], least: 3.2 });
  }
  return withRig(options, measure, { workers: 4 });
}
