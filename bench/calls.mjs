// One JSON POST an item: Fanfold beside a bare loop, and beside hand-written workflows on the same server.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import path from 'node:path';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { Agent, request } from 'undici';
import { connect } from '../dist/index.js';
import { inLanes } from './lanes.cjs';
import { inTurns, median, printRow, secondsOf, start } from './measure.mjs';

const BARE = 'bare loop';
const ACTIVITIES = 'hand-written, an activity an item';
const CHILDREN = 'hand-written, a child an item';
/** More would take the hand-written loop past the size of history that Temporal advises. */
const MOST_BY_HAND = 1000;

const CASES = [
  {
    work: '`chunk`, 32 in flight, instant API',
    dispatch: 'chunk',
    route: '0',
    items: 100_000,
    least: { [BARE]: 0.25, [ACTIVITIES]: 15 },
  },
  {
    work: '`chunk`, 32 in flight, 20 ms API',
    dispatch: 'chunk',
    route: '20',
    items: 15_000,
    least: { [BARE]: 0.75 },
  },
  {
    work: '`chunk`, one at a time, 20 ms API',
    dispatch: 'chunk',
    route: '20',
    items: 400,
    concurrency: 1,
    least: { [BARE]: 0.85 },
  },
  {
    work: '`chunk`, 32 in flight, 20 ms API, 1 in 100 takes 3 s',
    dispatch: 'chunk',
    route: '20/slow',
    items: 6000,
    least: { [BARE]: 0.7 },
  },
  {
    work: '`activity`, 32 in flight, instant API',
    dispatch: 'activity',
    route: '0',
    items: 1000,
    least: { [ACTIVITIES]: 0.8 },
  },
  {
    work: '`child`, 32 in flight, instant API',
    dispatch: 'child',
    route: '0',
    items: 200,
    least: { [CHILDREN]: 0.8 },
  },
];

const dispatcher = new Agent();

async function post(url, id) {
  const headers = { 'content-type': 'application/json' };
  const { statusCode, body } = await request(url, {
    dispatcher,
    method: 'POST',
    headers,
    body: JSON.stringify({ id }),
  });
  assert.equal(statusCode, 200);
  return body.json();
}

function pipelineOf({ url, items, concurrency, dispatch }) {
  const body = [{ name: 'Post', type: 'http', config: { method: 'POST', url, body: { id: '{{ $item }}' } } }];
  const config = { sourceArray: `{{ 0..${items - 1} }}`, concurrency, dispatch };
  return { name: 'calls', nodes: [{ name: 'Each', type: 'forEach', config, body }] };
}

export async function benchCalls({ folder, rounds, wanted }) {
  const cases = CASES.filter(({ work }) => wanted(work));
  if (!cases.length) return;
  const home = path.join(folder, 'calls');
  const api = await start('api.mjs');
  const fanfoldWorker = await start('worker.mjs', [home]);
  const fanfold = await connect({ home });

  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const connection = await NativeConnection.connect({ address: fanfold.address });
  const workflowsPath = path.join(import.meta.dirname, 'baseline-workflows.cjs');
  const byHand = await Worker.create({
    connection,
    taskQueue: 'by-hand',
    workflowsPath,
    activities: { post },
  });
  const execute = (type, work) =>
    new Client({ connection }).workflow.execute(type, {
      taskQueue: 'by-hand',
      workflowId: randomUUID(),
      args: [work],
    });

  const loops = {
    async Fanfold(work) {
      const { output } = await (await fanfold.start(pipelineOf(work))).result();
      assert.equal(output.successCount, work.items);
    },
    [BARE]: (work) => inLanes(work, (id) => post(work.url, id)),
    [ACTIVITIES]: (work) => execute('activityLoop', work),
    [CHILDREN]: (work) => execute('childLoop', work),
  };

  async function bench({ work: title, route, least, items, concurrency = 32, dispatch }) {
    const rateOf = (name, most) => async () => {
      const work = { url: `${api.message}/${route}`, items: Math.min(items, most), concurrency, dispatch };
      return work.items / (await secondsOf(() => loops[name](work)));
    };
    const names = ['Fanfold', ...Object.keys(least)];
    for (const name of names) await rateOf(name, 40)();
    const contenders = names.map((name) => [
      name,
      rateOf(name, name === ACTIVITIES ? MOST_BY_HAND : Infinity),
    ]);
    const rates = await inTurns(rounds, Object.fromEntries(contenders));
    for (const name of names.slice(1)) {
      printRow({
        work: title,
        ours: median(rates.Fanfold),
        unit: 'items/s',
        against: [name, median(rates[name])],
        least: least[name],
      });
    }
  }

  try {
    await byHand.runUntil(async () => {
      for (const each of cases) await bench(each);
    });
  } finally {
    await connection.close();
    for (const { child } of [api, fanfoldWorker]) child.disconnect();
    await fanfoldWorker.exited;
    await fanfold.close();
  }
}
