// Packed files, XML, look-ups and a folder of small files, each beside the plain case.
import fs from 'node:fs';
import path from 'node:path';
import { inTurns, median, printRow, start } from './measure.mjs';

const MILLION = 1_000_000;

async function runJob({ folder, sized }, job, size) {
  const cwd = fs.mkdtempSync(path.join(folder, 'job-'));
  const { message, exited } = await start('folders-job.mjs', [job, sized(size)], { cwd });
  await exited;
  fs.rmSync(cwd, { recursive: true });
  return { ...message, rate: sized(size) / message.seconds };
}

export async function benchFolders(settings) {
  const jobs = {
    csv: ['csv', MILLION],
    gzip: ['gzip', MILLION],
    lookUp: ['lookUp', MILLION],
    xml: ['xml', MILLION],
    lessXml: ['xml', MILLION / 10],
    files: ['files', 10_000],
    fewerFiles: ['files', 1000],
  };
  const results = await inTurns(
    settings.rounds,
    Object.fromEntries(Object.entries(jobs).map(([name, job]) => [name, () => runJob(settings, ...job)])),
  );
  const typical = (name, field) => median(results[name].map((result) => result[field]));
  const row = (work, field, unit, ours, [other, theirs], target) =>
    printRow({ work, unit, ours: typical(ours, field), against: [other, typical(theirs, field)], ...target });

  row('A million gzipped CSV rows through `set`', 'rate', 'rows/s', 'gzip', ['the plain file', 'csv'], {
    least: 0.8,
  });
  row('A million XML rows through `set`', 'rate', 'rows/s', 'xml', ['as CSV', 'csv']);
  row('The same: peak memory', 'peak', 'MiB', 'xml', ['100,000 rows', 'lessXml'], { most: 1.5 });
  row(
    'A million look-ups in a `keyBy` of a million rows',
    'seconds',
    's',
    'lookUp',
    ['without them', 'csv'],
    { most: 3 },
  );
  printRow({
    work: 'The same: peak memory',
    ours: typical('lookUp', 'peak'),
    unit: 'MiB',
    against: ['1 GiB', 1024],
    most: 1,
  });
  row('10,000 small files listed, loaded and moved', 'seconds', 's', 'files', ['1,000 files', 'fewerFiles'], {
    most: 11,
  });
}
