// Usage: npm run bench -- [--rounds 3] [--scale 1] [group…]
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { benchActions } from './actions.mjs';
import { benchDispatch } from './by-hand.mjs';
import { benchBytes } from './bytes.mjs';
import { benchInstant, benchLatency, benchSerial, benchStragglers } from './calls.mjs';
import { benchColdStart } from './cold-start.mjs';
import { benchBulk, benchLimited } from './connections.mjs';
import { benchFolders } from './folders.mjs';
import { benchForEach } from './for-each.mjs';
import { printHeader } from './measure.mjs';
import { benchInserts, benchMemory, benchRows, benchScripts, benchSearch } from './rows.mjs';
import { benchWebhooks } from './webhooks.mjs';
import { benchWorkers } from './workers.mjs';

/** Each is given a scratch `folder`, the number of `rounds`, and `sized`, which applies `--scale` to a number of items. */
const GROUPS = {
  start: benchColdStart,
  instant: benchInstant,
  latency: benchLatency,
  serial: benchSerial,
  stragglers: benchStragglers,
  dispatch: benchDispatch,
  workers: benchWorkers,
  bulk: benchBulk,
  limited: benchLimited,
  actions: benchActions,
  webhooks: benchWebhooks,
  rows: benchRows,
  forEach: benchForEach,
  scripts: benchScripts,
  inserts: benchInserts,
  search: benchSearch,
  memory: benchMemory,
  bytes: benchBytes,
  folders: benchFolders,
};

const { values, positionals } = parseArgs({
  options: { rounds: { type: 'string', default: '3' }, scale: { type: 'string', default: '1' } },
  allowPositionals: true,
});
const [rounds, scale] = [Number(values.rounds), Number(values.scale)];
const names = positionals.length ? positionals : Object.keys(GROUPS);
if (
  !Number.isInteger(rounds) ||
  rounds < 1 ||
  !(scale > 0) ||
  names.some((name) => !Object.hasOwn(GROUPS, name))
) {
  console.error(`Usage: npm run bench -- [--rounds 3] [--scale 1] [${Object.keys(GROUPS).join(' | ')}]…`);
  process.exit(2);
}

// Every contender is to use a server and a store of the benchmark's own.
for (const name of Object.keys(process.env))
  if (/^(FANFOLD_|TEMPORAL_(?!CLI_PATH))/.test(name)) delete process.env[name];

const machine = `${os.availableParallelism()} cores (${os.cpus()[0].model}), Node ${process.version}`;
console.log(
  `Medians of ${rounds}${scale === 1 ? '' : `, at ${scale} times the stated sizes`}, on ${machine}\n`,
);
printHeader();
for (const name of names) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'fanfold-bench-'));
  try {
    await GROUPS[name]({ folder, rounds, sized: (items) => Math.ceil(items * scale) });
  } finally {
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
