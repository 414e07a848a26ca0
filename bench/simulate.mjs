// How long a user's test waits for `simulate`.
import { inTurns, median, printRow, start } from './measure.mjs';

export async function benchSimulate({ rounds }) {
  const { jobs } = await inTurns(rounds, {
    async jobs() {
      const { message, exited } = await start('simulate-job.mjs');
      await exited;
      return message;
    },
  });
  const row = (work, field, limit) =>
    printRow({
      work,
      ours: median(jobs.map((job) => job[field])),
      unit: 'ms',
      against: ['the limit', limit],
      most: 1,
    });
  row('`simulate`: loading the package', 'loadMs', 1000);
  row('`simulate`: ten items with retries, the first time', 'firstMs', 100);
  row('The same, a second time', 'laterMs', 100);
}
