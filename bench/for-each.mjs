// `client.forEach` beside the same work in a plugin node, and its memory on a long async iterable.
import fs from 'node:fs';
import path from 'node:path';
import { inTurns, median, printRow, start } from './measure.mjs';

const MILLION = 1_000_000;

export async function benchForEach({ folder, rounds, sized }) {
  const job = (name, rows) => async () => {
    const cwd = fs.mkdtempSync(path.join(folder, 'job-'));
    const { message, exited } = await start('for-each-job.mjs', [name, sized(rows)], { cwd });
    await exited;
    fs.rmSync(cwd, { recursive: true });
    return { rate: sized(rows) / message.seconds, mebibytes: message.maxRSS / 1024 };
  };
  const { ours, plugin, tenth } = await inTurns(rounds, {
    ours: job('forEach', MILLION),
    plugin: job('plugin', MILLION),
    tenth: job('forEach', MILLION / 10),
  });
  const typical = (results, field) => median(results.map((result) => result[field]));
  printRow({
    work: '`client.forEach`, a million rows from an async iterable',
    ours: typical(ours, 'rate'),
    unit: 'rows/s',
    against: ['a plugin node', typical(plugin, 'rate')],
    least: 0.9,
  });
  printRow({
    work: 'The same: peak memory',
    ours: typical(ours, 'mebibytes'),
    unit: 'MiB',
    against: ['100,000 rows', typical(tenth, 'mebibytes')],
    most: 1.5,
  });
}
