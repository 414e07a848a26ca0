// Usage: npm run bench -- [--rounds 3] [part of a line's name]
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { benchCalls } from './calls.mjs';
import { inTurns, median, printHeader, printRow, secondsOf } from './measure.mjs';
import { benchRows } from './rows.mjs';

const project = path.dirname(import.meta.dirname);

async function benchColdStart({ folder, rounds, wanted }) {
  const work = 'A three-item run from a cold start';
  if (!wanted(work)) return;
  const command = [path.join(project, 'dist/cli/main.js'), 'run', path.join(project, 'examples/totals.yaml')];
  const run = () =>
    execFileSync(process.execPath, command, {
      cwd: fs.mkdtempSync(path.join(folder, 'cold-')),
      stdio: 'ignore',
    });
  const { seconds } = await inTurns(rounds, { seconds: () => secondsOf(run) });
  printRow({ work, ours: median(seconds), unit: 's' });
}

const { values, positionals } = parseArgs({
  options: { rounds: { type: 'string', default: '3' } },
  allowPositionals: true,
});
// Every contender is to use a server and a store of the benchmark's own.
for (const name of Object.keys(process.env))
  if (/^(FANFOLD_|TEMPORAL_(?!CLI_PATH))/.test(name)) delete process.env[name];
const settings = {
  folder: fs.mkdtempSync(path.join(os.tmpdir(), 'fanfold-bench-')),
  rounds: Number(values.rounds),
  wanted: (work) => work.includes(positionals[0] ?? ''),
};

console.log(
  `Medians of ${settings.rounds}, on ${os.availableParallelism()} cores (${os.cpus()[0].model}), Node ${process.version}\n`,
);
printHeader();
try {
  for (const bench of [benchColdStart, benchCalls, benchRows]) await bench(settings);
} finally {
  fs.rmSync(settings.folder, { recursive: true, force: true });
}
