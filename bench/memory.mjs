// Memory across runs: a second night over a large file, and `once` with keys that it knows.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { connect, defineNode, z } from '../dist/index.js';
import { printRow, secondsOf } from './measure.mjs';

const call = defineNode({
  type: 'call',
  description: 'A call that takes no time.',
  config: z.object({}),
  run: () => 1,
});
const [SET, CALL] = [{ type: 'set', config: { value: '{{ $item.id }}' } }, { type: 'call' }];

async function withJobs(folder, work) {
  const client = await connect({
    home: path.join(folder, 'home'),
    root: folder,
    plugins: [{ nodes: [call] }],
  });
  const run = async (config, node) => {
    const loop = { sourceArray: '{{ $node["Rows"].result }}', concurrency: 32, crashWindow: 8192, ...config };
    const nodes = [
      { name: 'Rows', type: 'readFile', config: { path: 'rows.csv' } },
      { name: 'Each', type: 'forEach', config: loop, body: [{ name: 'Step', ...node }] },
    ];
    let report;
    const seconds = await secondsOf(
      async () => (report = await (await client.start({ name: 'nights', nodes })).result()),
    );
    assert.equal(report.status, 'completed', report.error);
    return { seconds, items: report.nodes.Each.items };
  };
  await work(run).finally(() => client.close());
}

/** In each version, another hundredth of the rows has changed. */
function writeRows(folder, count, version = 0) {
  const file = path.join(folder, 'rows.csv');
  fs.writeFileSync(file, 'id,name,amount\n');
  for (let from = 0; from < count; from += 100_000) {
    const ids = Array.from({ length: Math.min(100_000, count - from) }, (_, at) => from + at);
    fs.appendFileSync(file, ids.map((id) => `${id},Name ${id},${Number(id % 100 < version)}\n`).join(''));
  }
}

export function benchRemember({ folder, sized }) {
  const count = sized(1_000_000);
  return withJobs(folder, async (run) => {
    const night = (version) => (
      writeRows(folder, count, version),
      run({ itemKey: '{{ $item.id }}', remember: true }, SET)
    );
    await night(0);
    const [second, plain] = [await night(1), await run({}, SET)];
    assert.equal(second.items.changed, Math.ceil(count / 100));
    const work = 'A million remembered keys, of which 1% have changed';
    printRow({
      work,
      ours: second.seconds,
      unit: 's',
      against: ['a plain `set` loop', plain.seconds],
      most: 3,
    });
  });
}

export function benchOnce({ folder, sized }) {
  const count = sized(200_000);
  return withJobs(folder, async (run) => {
    const once = { ...CALL, settings: { once: { key: '{{ $index % 1000 }}' } } };
    writeRows(folder, 1000);
    await run({}, once);
    writeRows(folder, count);
    const [ours, plain] = [await run({}, once), await run({}, SET)];
    const work = '200,000 items through `once`, with 1,000 keys that it knows';
    printRow({
      work,
      ours: count / ours.seconds,
      unit: 'items/s',
      against: ['`set`', count / plain.seconds],
    });
  });
}
