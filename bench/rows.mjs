// Large CSV files through loops that call nothing, beside plain scripts that do the same.
import fs from 'node:fs';
import path from 'node:path';
import { inTurns, median, printRow, start } from './measure.mjs';

const MILLION = 1_000_000;
const ROWS_AT_ONCE = 100_000;

function writeCsv(file, rows) {
  fs.writeFileSync(file, 'id,name,email,amount\n');
  const line = (id) => `${id},Name ${id},n${id}@example.com,${id % 977}.50\n`;
  for (let from = 0; from < rows; from += ROWS_AT_ONCE) {
    const length = Math.min(ROWS_AT_ONCE, rows - from);
    fs.appendFileSync(file, Array.from({ length }, (_, at) => line(from + at)).join(''));
  }
}

/** Runs a job in a scratch folder, on a file of so many rows. */
async function runJob({ folder, sized }, name, size) {
  const rows = sized(size);
  const file = path.join(folder, `${rows}.csv`);
  if (!fs.existsSync(file)) writeCsv(file, rows);
  const cwd = fs.mkdtempSync(path.join(folder, 'job-'));
  fs.linkSync(file, path.join(cwd, 'rows.csv'));
  const { message, exited } = await start('rows-job.mjs', [name, 'rows.csv', rows], { cwd });
  await exited;
  fs.rmSync(cwd, { recursive: true });
  return { ...message, rate: rows / message.seconds };
}

const typical = (results, field) => median(results.map((result) => result[field]));

async function beside(settings, { work, rows, ours, plain, least, more }) {
  const results = await inTurns(settings.rounds, {
    ours: () => runJob(settings, ours, rows),
    plain: () => runJob(settings, plain, rows),
    ...more,
  });
  const against = ['plain script', typical(results.plain, 'rate')];
  printRow({ work, ours: typical(results.ours, 'rate'), unit: 'rows/s', against, least });
  return results;
}

export async function benchRows(settings) {
  const { ours, tenth } = await beside(settings, {
    work: 'A million CSV rows through `set`, all results kept',
    rows: MILLION,
    ours: 'set',
    plain: 'plainMap',
    least: 0.25,
    more: { tenth: () => runJob(settings, 'set', MILLION / 10) },
  });
  printRow({
    work: 'The same: time',
    ours: typical(ours, 'seconds'),
    unit: 's',
    against: ['100,000 rows', typical(tenth, 'seconds')],
    most: 11,
  });
  printRow({
    work: 'The same: peak memory',
    ours: typical(ours, 'maxRSS') / 1024,
    unit: 'MiB',
    against: ['100,000 rows', typical(tenth, 'maxRSS') / 1024],
    most: 1.5,
  });
  printRow({
    work: 'The same: reading an item past 900,000',
    ours: typical(ours, 'lateItemSeconds') * 1000,
    unit: 'ms',
    against: ['one of the first', typical(ours, 'earlyItemSeconds') * 1000],
  });
}

export function benchScripts(settings) {
  const work = '100,000 CSV rows through `javascript`, 32 in flight';
  return beside(settings, { work, rows: MILLION / 10, ours: 'javascript', plain: 'plainMap' });
}

export function benchInserts(settings) {
  const work = 'A million CSV rows through `bulkInsert`, into SQLite';
  return beside(settings, { work, rows: MILLION, ours: 'bulkInsert', plain: 'plainInsert' });
}

/** One round, since the larger job alone takes over a minute. */
export async function benchMemory(settings) {
  const peak = async (rows) => (await runJob(settings, 'set', rows)).maxRSS / 1024;
  printRow({
    work: 'Peak memory, 10 million CSV rows through `set`',
    ours: await peak(10 * MILLION),
    unit: 'MiB',
    against: ['a million rows', await peak(MILLION)],
    most: 1.5,
  });
}
