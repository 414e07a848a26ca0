// Large CSV files through loops that call nothing, beside plain scripts that do the same.
import fs from 'node:fs';
import path from 'node:path';
import { inTurns, median, printRow, start } from './measure.mjs';

const MILLION = 1_000_000;

export async function benchRows({ folder, rounds, wanted }) {
  /** Runs a job in a scratch folder, on a file of so many rows. */
  const job = (name, rows) => async () => {
    const file = path.join(folder, `${rows}.csv`);
    if (!fs.existsSync(file)) {
      const lines = Array.from(
        { length: rows },
        (_, id) => `${id},Name ${id},n${id}@example.com,${id % 977}.50\n`,
      );
      fs.writeFileSync(file, `id,name,email,amount\n${lines.join('')}`);
    }
    const cwd = fs.mkdtempSync(path.join(folder, 'job-'));
    fs.linkSync(file, path.join(cwd, 'rows.csv'));
    const { message, exited } = await start('rows-job.mjs', [name, 'rows.csv', rows], { cwd });
    await exited;
    fs.rmSync(cwd, { recursive: true });
    return { ...message, rate: rows / message.seconds };
  };
  const typical = (results, field) => median(results.map((result) => result[field]));

  async function bench(work, ours, plain, { least, more } = {}) {
    if (!wanted(work)) return undefined;
    const results = await inTurns(rounds, { ours, plain, ...more });
    printRow({
      work,
      ours: typical(results.ours, 'rate'),
      unit: 'rows/s',
      against: ['plain script', typical(results.plain, 'rate')],
      least,
    });
    return results;
  }

  const more = { tenth: job('set', MILLION / 10) };
  const sets = await bench(
    'A million CSV rows through `set`, all results kept',
    job('set', MILLION),
    job('plainMap', MILLION),
    { least: 0.25, more },
  );
  if (sets) {
    const compare = (work, field, scale, unit, most) =>
      printRow({
        work,
        ours: typical(sets.ours, field) * scale,
        unit,
        against: ['100,000 rows', typical(sets.tenth, field) * scale],
        most,
      });
    compare('The same: time', 'seconds', 1, 's', 11);
    compare('The same: peak memory', 'maxRSS', 1 / 1024, 'MiB', 1.5);
    const [late, early] = ['lateItemSeconds', 'earlyItemSeconds'].map(
      (field) => typical(sets.ours, field) * 1000,
    );
    printRow({
      work: 'The same: reading an item past 900,000',
      ours: late,
      unit: 'ms',
      against: ['one of the first', early],
    });
  }
  await bench(
    '100,000 CSV rows through `javascript`, 32 in flight',
    job('javascript', MILLION / 10),
    job('plainMap', MILLION / 10),
  );
  await bench(
    'A million CSV rows through `bulkInsert`, into SQLite',
    job('bulkInsert', MILLION),
    job('plainInsert', MILLION),
  );
}
