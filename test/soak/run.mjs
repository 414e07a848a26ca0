// Runs loops on a cluster while it kills and freezes the workers and the server, and checks every result.
// Usage: npm run soak -- [--faults 200] [--seed 1] [--workers 3] [--lost-after 2000]
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import fc from 'fast-check';
import { connect } from '../../dist/index.js';
import { startServer } from '../../scripts/temporal-server.mjs';
import { Fleet } from './fleet.mjs';
import { LOOPS, Series } from './series.mjs';

/** Loops that stand still for this long, with every process alive, have stalled. */
const STALLED_AFTER_MS = 120_000;

function readArguments() {
  const defaults = { faults: 200, seed: Date.now() % 1e6, workers: 3, 'lost-after': 2000 };
  const options = Object.entries(defaults).map(([name, value]) => [
    name,
    { type: 'string', default: `${value}` },
  ]);
  const given = Object.entries(parseArgs({ options: Object.fromEntries(options) }).values);
  for (const [name, text] of given) {
    if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${name} must be a whole number above 0, not "${text}".`);
  }
  return Object.fromEntries(given.map(([name, text]) => [name, Number(text)]));
}

const { faults: faultCount, seed, workers, 'lost-after': lostAfterMs } = readArguments();
const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'fanfold-soak-')));
for (const name of Object.keys(process.env))
  if (/^(FANFOLD_|TEMPORAL_(?!CLI_PATH))/.test(name)) delete process.env[name];
// Exiting is what ends the server and the workers, frozen or not.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));
console.log(`Seed ${seed}: ${faultCount} faults on ${workers} workers, in ${folder}`);

const server = await startServer(folder);
const fleet = new Fleet(folder, {
  TEMPORAL_ADDRESS: server.address,
  FANFOLD_LOST_AFTER_MS: `${lostAfterMs}`,
  // So that faults also meet the ends of chunks.
  FANFOLD_CHUNK_MS: '3000',
});
await Promise.all(Array.from({ length: workers }, (_, slot) => fleet.start(slot)));
const client = await connect({ address: server.address, home: path.join(folder, '.fanfold'), notify() {} });

async function freeze(signal, ms) {
  signal('SIGSTOP');
  await sleep(ms);
  signal('SIGCONT');
}

/** Each resolves when its harm is over. A killed worker's successor starts while the loops recover. */
const FAULTS = {
  'kill a worker': ({ slot }) => fleet.replace(slot),
  'freeze a worker': ({ slot, ms }) => freeze((name) => fleet.signal(slot, name), ms),
  'kill the server': ({ ms }) =>
    server
      .kill()
      .then(() => sleep(ms / 2))
      .then(server.start),
  'freeze the server': ({ ms }) => freeze(server.signal, ms),
};
const kinds = Object.keys(FAULTS);
const plan = fc.sample(
  fc.record({
    kind: fc.constantFrom(...kinds, ...kinds.slice(0, 2), kinds[0]),
    slot: fc.nat(workers - 1),
    // Some freezes end before the worker counts as lost, and some after its items have moved.
    ms: fc.integer({ min: 100, max: 2 * lostAfterMs }),
    afterMs: fc.nat(300),
  }),
  { seed, numRuns: faultCount, unbiased: true },
);

const startedAt = performance.now();
const faults = [];
const allSeries = await Promise.all(LOOPS.map((loop) => Series.start(loop, { client, folder, faults })));

async function waitFor(what, holds) {
  for (const giveUpAt = Date.now() + STALLED_AFTER_MS; ; await sleep(20)) {
    const broken = allSeries.find(({ error }) => error)?.error ?? fleet.error;
    if (broken) throw broken;
    const behind = allSeries.filter((series) => !holds(series));
    if (!behind.length) return;
    if (Date.now() > giveUpAt)
      throw new Error(`${behind.map(({ runId }) => runId).join(', ')} stalled ${what}.`);
  }
}

/** An item that loses its worker again and again with nothing saved between is meant to fail, so each fault waits for this. */
function progress(what) {
  const before = new Map(allSeries.map((series) => [series, series.itemsSent]));
  return waitFor(what, (series) => series.itemsSent > before.get(series) + series.bound);
}

try {
  await progress('before the first fault');
  for (const [at, fault] of plan.entries()) {
    await (fault.kind.endsWith('server') ? fleet.allReady() : fleet.ready(fault.slot));
    await sleep(fault.afterMs);
    const span = { from: performance.now(), to: Infinity };
    faults.push(span);
    await FAULTS[fault.kind](fault);
    // What a worker sends until it learns that it was replaced is also this fault's doing.
    span.to = performance.now() + lostAfterMs;
    await progress(`after fault ${at + 1} (${fault.kind})`);
    console.log(`${at + 1}. ${fault.kind}, at ${Math.round((span.from - startedAt) / 1000)} s`);
  }
  for (const series of allSeries) series.finish();
  await waitFor('at the end', (series) => series.hasEnded);
} catch (error) {
  console.error(
    `\nFAILED with seed ${seed}: ${error.message}\nThe database, the store and the workers' logs are in ${folder}.`,
  );
  process.exit(1);
}

console.table(
  Object.fromEntries(
    kinds.map((kind) => [kind, { faults: plan.filter((fault) => fault.kind === kind).length }]),
  ),
);
console.table(Object.fromEntries(allSeries.map(({ name, counts, bound }) => [name, { ...counts, bound }])));
console.log(
  `In ${Math.round((performance.now() - startedAt) / 1000)} s no item was lost, every repeat was reported and in its bound, and all files and tables were exact.`,
);
await Promise.all([client.close(), fleet.stop()]);
await server.kill();
fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
process.exit();
