// What Temporal Cloud would bill, from the server's own count of Actions.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { startServer } from '../scripts/temporal-server.mjs';
import { printRow } from './measure.mjs';
import { withRig } from './rig.mjs';

/** The server publishes its counts once a second. */
const METRICS_LAG_MS = 2500;
const LINES = [
  { items: 10_000, dispatch: 'chunk' },
  { items: 10_000, dispatch: 'chunk', crashWindow: 2048 },
  { items: 1000, dispatch: 'activity' },
  { items: 250, dispatch: 'child' },
];

async function actionsSoFar({ metricsUrl }) {
  await sleep(METRICS_LAG_MS);
  const metrics = await (await fetch(metricsUrl)).text();
  const counts = [...metrics.matchAll(/^action\{.*namespace="default".*\} (\S+)$/gm)];
  return counts.reduce((sum, [, count]) => sum + Number(count), 0);
}

/** One round, since a count hardly varies. */
export async function benchActions({ folder, sized }) {
  const server = await startServer(folder);
  await withRig({ home: folder, address: server.address }, async ({ runPosts }) => {
    let before = await actionsSoFar(server);
    for (const { items, dispatch, crashWindow } of LINES) {
      await runPosts(sized(items), '20', { dispatch, crashWindow, concurrency: 32 });
      const after = await actionsSoFar(server);
      assert.ok(after > before, 'the server has counted no Action');
      printRow({
        work: `\`${dispatch}\`, 32 in flight, 20 ms API${crashWindow ? `, \`crashWindow: ${crashWindow}\`` : ''}: cost`,
        ours: ((after - before) * 1000) / sized(items),
        unit: 'Actions per 1,000 items',
      });
      before = after;
    }
  }).finally(() => server.kill());
}
