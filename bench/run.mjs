// Usage: npm run bench -- [--rounds 3] [--scale 1] [group[:scale]…]
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { benchActions } from './actions.mjs';
import { benchDispatch, benchOwn } from './by-hand.mjs';
import { benchAuto, benchOutage } from './busy.mjs';
import { benchBytes } from './bytes.mjs';
import {
  benchInstant,
  benchLatency,
  benchSerial,
  benchSerialDefault,
  benchSmall,
  benchStragglers,
  benchTwoPosts,
} from './calls.mjs';
import { benchColdStart } from './cold-start.mjs';
import { benchBulk, benchLimited } from './connections.mjs';
import { benchFolders } from './folders.mjs';
import { benchForEach } from './for-each.mjs';
import { printHeader, secondsOf } from './measure.mjs';
import {
  benchInserts,
  benchMemory,
  benchRetry,
  benchRows,
  benchScripts,
  benchSearch,
  benchWhere,
} from './rows.mjs';
import { benchOnce, benchRemember } from './memory.mjs';
import { benchSimulate } from './simulate.mjs';
import { benchWebhooks } from './webhooks.mjs';
import { benchWorkers } from './workers.mjs';

/** Each is given a scratch `folder`, the number of `rounds`, and `sized`, which applies `--scale` to a number of items. */
const GROUPS = {
  start: benchColdStart,
  instant: benchInstant,
  latency: benchLatency,
  twoPosts: benchTwoPosts,
  serial: benchSerial,
  serialDefault: benchSerialDefault,
  small: benchSmall,
  stragglers: benchStragglers,
  dispatch: benchDispatch,
  own: benchOwn,
  workers: benchWorkers,
  bulk: benchBulk,
  limited: benchLimited,
  auto: benchAuto,
  outage: benchOutage,
  actions: benchActions,
  webhooks: benchWebhooks,
  rows: benchRows,
  forEach: benchForEach,
  scripts: benchScripts,
  inserts: benchInserts,
  search: benchSearch,
  where: benchWhere,
  retry: benchRetry,
  memory: benchMemory,
  remember: benchRemember,
  once: benchOnce,
  bytes: benchBytes,
  folders: benchFolders,
  simulate: benchSimulate,
};

const { values, positionals } = parseArgs({
  options: { rounds: { type: 'string', default: '3' }, scale: { type: 'string', default: '1' } },
  allowPositionals: true,
});
const [rounds, scale] = [Number(values.rounds), Number(values.scale)];
const groups = (positionals.length ? positionals : Object.keys(GROUPS)).map((given) => {
  const [name, own = scale] = given.split(':');
  return { name, share: Number(own) };
});
if (
  !Number.isInteger(rounds) ||
  rounds < 1 ||
  groups.some(({ name, share }) => !Object.hasOwn(GROUPS, name) || !(share > 0))
) {
  console.error(
    `Usage: npm run bench -- [--rounds 3] [--scale 1] [group[:scale]]…\nGroups: ${Object.keys(GROUPS).join(', ')}`,
  );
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
for (const { name, share } of groups) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'fanfold-bench-'));
  try {
    const sized = (items) => Math.ceil(items * share);
    const seconds = await secondsOf(() => GROUPS[name]({ folder, rounds, sized }));
    console.error(
      `${name}${share === 1 ? '' : `, at ${share} times its sizes,`} took ${Math.round(seconds)} s`,
    );
  } finally {
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
