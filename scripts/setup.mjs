// Installs and builds whatever is missing or stale, so that `npm start` and `npm test` work on a fresh clone.
import { execSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

process.chdir(path.dirname(import.meta.dirname));

const changedAt = (file) => fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const filesIn = (folder) =>
  fs.readdirSync(folder, { recursive: true }).map((name) => path.join(folder, name));

function run(what, command) {
  console.error(`${what}…`);
  try {
    execSync(command, { stdio: ['ignore', 'inherit', 'inherit'] });
  } catch {
    console.error(`${what} failed. The cause is above.`);
    process.exit(1);
  }
}

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  run(
    'Installing dependencies',
    'npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error',
  );
}
const builtAt = changedAt('dist/workflow-bundle.js');
if (['package-lock.json', ...filesIn('src')].some((file) => changedAt(file) > builtAt)) {
  run('Building', 'node scripts/build.mjs');
}
