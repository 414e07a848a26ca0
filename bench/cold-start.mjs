// A whole `fanfold run` in an empty folder.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { inTurns, median, printRow, secondsOf } from './measure.mjs';

const project = path.dirname(import.meta.dirname);

export async function benchColdStart({ folder, rounds }) {
  const work = 'A three-item run from a cold start';
  const command = [path.join(project, 'dist/cli/main.js'), 'run', path.join(project, 'examples/totals.yaml')];
  const run = () =>
    execFileSync(process.execPath, command, {
      cwd: fs.mkdtempSync(path.join(folder, 'cold-')),
      stdio: 'ignore',
    });
  const { seconds } = await inTurns(rounds, { seconds: () => secondsOf(run) });
  printRow({ work, ours: median(seconds), unit: 's' });
}
