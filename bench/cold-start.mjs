// Whole commands in an empty folder, beside the same commands of the last release.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { PROJECT, RELEASE, releaseBuild } from './builds.mjs';
import { inTurns, median, printRow, secondsOf } from './measure.mjs';

const PIPELINE = path.join(PROJECT, 'examples/totals.yaml');
/** The short ones have more rounds, since a single hiccup is a large part of them. */
const COMMANDS = [
  { work: 'A three-item run from a cold start', args: ['run', PIPELINE], times: 1, most: 0.59 },
  { work: '`--help`', args: ['--help'], times: 3, most: 0.5 },
  { work: '`validate`', args: ['validate', PIPELINE], times: 3, most: 0.5 },
];

export async function benchColdStart({ folder, rounds }) {
  for (const { work, args, times, most } of COMMANDS) {
    const timing = (build) => () =>
      secondsOf(() =>
        execFileSync(process.execPath, [path.join(build, 'dist/cli/main.js'), ...args], {
          cwd: fs.mkdtempSync(path.join(folder, 'cold-')),
          stdio: 'ignore',
        }),
      );
    const { ours, theirs } = await inTurns(rounds * times, {
      ours: timing(PROJECT),
      theirs: timing(releaseBuild()),
    });
    printRow({ work, ours: median(ours), unit: 's', against: [RELEASE, median(theirs)], most });
  }
}
