// Large CSV files through loops that call nothing, beside plain scripts that do the same.
import fs from 'node:fs';
import path from 'node:path';
import { PROJECT, RELEASE, releaseBuild } from './builds.mjs';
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

/** Runs a job in a scratch folder, on a file of so many rows, and then each of the jobs that read its run. */
async function runJob({ folder, sized, build = PROJECT }, name, size, readers = []) {
  const rows = sized(size);
  const file = path.join(folder, `${rows}.csv`);
  if (!fs.existsSync(file)) writeCsv(file, rows);
  const cwd = fs.mkdtempSync(path.join(folder, 'job-'));
  fs.linkSync(file, path.join(cwd, 'rows.csv'));
  const results = {};
  for (const job of [name, ...readers]) {
    const { message, exited } = await start('rows-job.mjs', [job, 'rows.csv', rows, build], { cwd });
    await exited;
    results[job] = message;
  }
  fs.rmSync(cwd, { recursive: true });
  return { ...results, ...results[name], rate: rows / results[name].seconds };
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
    least: 0.3,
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

/** The results of a job, and of its readers, with this build and with the release. */
function withBothBuilds(settings, ...job) {
  return inTurns(settings.rounds, {
    ours: () => runJob(settings, ...job),
    theirs: () => runJob({ ...settings, build: releaseBuild() }, ...job),
  });
}

export async function benchScripts(settings) {
  const { ours, theirs } = await withBothBuilds(settings, 'javascript', MILLION / 10);
  printRow({
    work: '100,000 CSV rows through `javascript`, 32 in flight',
    ours: typical(ours, 'rate'),
    unit: 'rows/s',
    against: [RELEASE, typical(theirs, 'rate')],
    least: 5,
  });
}

export async function benchWhere(settings) {
  const { ours, theirs } = await withBothBuilds(settings, 'keyed', MILLION, ['where']);
  const seconds = (results) => median(results.map(({ where }) => where.seconds));
  const work = '`items --where` among a million items';
  printRow({ work, ours: seconds(ours), unit: 's', against: [RELEASE, seconds(theirs)], most: 0.33 });
}

export async function benchRetry(settings) {
  const { ours } = await inTurns(settings.rounds, {
    ours: () => runJob(settings, 'oneFails', 400_000, ['retry']),
  });
  printRow({
    work: 'A retry of one item among 400,000',
    ours: median(ours.map(({ retry }) => retry.seconds)),
    unit: 's',
    against: ['its run', typical(ours, 'seconds')],
    most: 0.25,
  });
}

export function benchInserts(settings) {
  const work = 'A million CSV rows through `bulkInsert`, into SQLite';
  return beside(settings, { work, rows: MILLION, ours: 'bulkInsert', plain: 'plainInsert' });
}

export async function benchSearch(settings) {
  const readers = { key: '`items --key`', where: '`items --where`', errors: '`errors`' };
  const { whole, tenth } = await inTurns(settings.rounds, {
    whole: () => runJob(settings, 'keyed', MILLION, Object.keys(readers)),
    tenth: () => runJob(settings, 'keyed', MILLION / 10, Object.keys(readers)),
  });
  for (const [reader, command] of Object.entries(readers)) {
    const [ours, theirs] = [whole, tenth].map((results) => results.map((result) => result[reader]));
    const row = (work, field, scale, unit, most) => {
      const against = ['100,000 items', typical(theirs, field) * scale];
      printRow({ work, ours: typical(ours, field) * scale, unit, against, most });
    };
    row(`${command} among a million items`, 'seconds', 1, 's');
    row('The same: peak memory', 'maxRSS', 1 / 1024, 'MiB', 1.5);
  }
}

/** One round, since the larger jobs take over a minute each. */
export async function benchMemory(settings) {
  for (const [job, work] of [
    ['set', 'through `set`'],
    ['keepLast', 'with `onDuplicate`'],
  ]) {
    const peak = async (rows) => (await runJob(settings, job, rows)).maxRSS / 1024;
    printRow({
      work: `Peak memory, 10 million CSV rows ${work}`,
      ours: await peak(10 * MILLION),
      unit: 'MiB',
      against: ['a million rows', await peak(MILLION)],
      most: 1.5,
    });
  }
}
