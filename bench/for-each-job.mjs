// One loop, in a fresh process so that its peak memory is its own. Both ways pay for the start of their worker.
import assert from 'node:assert/strict';
import { connect, defineNode, z } from '../dist/index.js';
import { secondsOf } from './measure.mjs';

const [job, length] = [process.argv[2], Number(process.argv[3])];
const policy = { concurrency: 32, dispatch: 'chunk', crashWindow: 2048, resultMode: 'all' };
const rowAt = (id) => ({ id, email: `n${id}@example.com` });
const work = async ({ id, email }) => `${id} <${email}>`;

const node = defineNode({
  type: 'work',
  description: 'Labels a row.',
  config: z.object({ row: z.unknown() }),
  callsOut: true,
  run: ({ row }) => work(row),
});
const client = await connect({ home: 'home', plugins: [{ nodes: [node] }] });

const JOBS = {
  forEach() {
    async function* rows() {
      for (let id = 0; id < length; id++) yield rowAt(id);
    }
    return client.forEach(rows(), work, policy);
  },
  plugin() {
    const body = [{ name: 'Call', type: 'work', config: { row: '{{ $item }}' } }];
    const config = { sourceArray: '{{ $trigger.result }}', ...policy };
    return client.start(
      { name: 'plugin', nodes: [{ name: 'Each', type: 'forEach', config, body }] },
      { input: Array.from({ length }, (_, id) => rowAt(id)) },
    );
  },
};

const seconds = await secondsOf(async () => {
  const { output, error } = await (await JOBS[job]()).result();
  assert.equal(output?.successCount, length, error);
});
const { maxRSS } = process.resourceUsage();
await client.close();
process.send({ seconds, maxRSS }, () => process.exit());
