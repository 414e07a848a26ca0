// Usage: node scripts/record-histories.mjs <name> [the folder of another build, from build-release.mjs]
// Records runs of each dispatch, with their store, under test/fixtures/histories/<name>, for the tests to replay.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';

const { connect, defineNode, z } = await import(
  path.resolve(import.meta.dirname, process.argv[3] ?? '..', 'dist/index.js')
);

const target = path.join(import.meta.dirname, '../test/fixtures/histories', process.argv[2]);
fs.mkdirSync(target);
const home = fs.mkdtempSync(path.join(os.tmpdir(), 'fanfold-record-'));

const call = defineNode({
  type: 'call',
  description: 'Is busy for "busy", never answers "hang", and otherwise gives a large value.',
  config: z.object({ item: z.string() }),
  callsOut: true,
  run({ item }) {
    if (item === 'busy') throw Object.assign(new Error('busy'), { code: 'BUSY', transient: true });
    return item === 'hang' ? new Promise(() => {}) : item.repeat(3000);
  },
});

function pipelineOf(dispatch) {
  const config = {
    dispatch,
    errorMode: 'continueWithRetry',
    itemRetryConfig: { maxAttempts: 2, initialDelayMs: 1 },
  };
  const body = [
    { name: 'Call', type: 'call', config: { item: '{{ $item }}' } },
    { name: 'Wait', type: 'wait', config: { duration: '10ms' } },
  ];
  const nodes = [
    {
      name: 'Each',
      type: 'forEach',
      config: { sourceArray: ['first', 'busy', 'hang'], resultMode: 'all', ...config },
      body,
    },
    { name: 'Buffer', type: 'buffer', config: { value: 1, maxCount: 2 } },
  ];
  return { name: 'recorded', settings: { timeout: '1h' }, nodes };
}

const fanfold = await connect({ home, store: path.join(target, 'store'), plugins: [{ nodes: [call] }] });
for (const dispatch of ['activity', 'child', 'chunk']) {
  const run = await fanfold.start(pipelineOf(dispatch), { id: dispatch });
  while (!(await run.item('Each', 1))) await sleep(100);
  await sleep(1000);
  for (const action of ['pause', 'resume', 'stop']) await run[action]();
  await run.result();
  await (await run.retry({ setItems: { 1: 'second', 2: 'third' } })).result();
}
const task = {
  id: 'copy',
  name: 'Copy',
  function: { name: 'map', input: { mappings: [{ path: 'data.one', logic: 1 }] } },
};
await (await fanfold.startDataflow({ id: 'flow', name: 'Flow', tasks: [task] }, { id: 'dataflow' })).result();

await sleep(1000);
const connection = await Connection.connect({ address: fanfold.address });
const temporal = new Client({ connection });
const histories = [];
for await (const { workflowId, runId } of temporal.workflow.list()) {
  const history = await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
  const anonymous = (key, value) => (key === 'identity' ? 'recorder' : value);
  histories.push(JSON.stringify({ workflowId, history: JSON.parse(historyToJSON(history), anonymous) }));
}
fs.writeFileSync(
  path.join(target, 'histories.jsonl'),
  `${histories.join('\n').replaceAll(`@${os.hostname()}`, '@host')}\n`,
);
await connection.close();
await fanfold.close();
// A worker's mark of ownership names its home, which is of no use to anyone else.
for (const name of fs.readdirSync(path.join(target, 'store/00'))) {
  if (name.startsWith('0'.repeat(32))) fs.rmSync(path.join(target, 'store/00', name));
}
fs.rmSync(home, { recursive: true });
