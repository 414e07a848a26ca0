// Installs and builds whatever is missing or stale, so that `npm start` and `npm test` work on a fresh clone.
import { execSync } from 'node:child_process';
import path from 'node:path';
import { changedAt } from './changed-at.mjs';

process.chdir(path.dirname(import.meta.dirname));

function run(command, what) {
  try {
    execSync(command, { stdio: ['ignore', 'inherit', 'inherit'] });
  } catch {
    console.error(`${what} failed. The cause is above.`);
    process.exit(1);
  }
}

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  console.error('Installing dependencies…');
  run(
    'npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error',
    'Installing dependencies',
  );
}
run('node scripts/build.mjs --if-stale', 'Building');
