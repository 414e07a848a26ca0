import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { validate } from '../../src';
import { PAGES, codeOf } from '../support/docs';
import { PROJECT, useWorker } from '../support/fanfold';

const engine = useWorker();
const EXAMPLES = path.join(PROJECT, 'examples');
const node = (...args: string[]) =>
  promisify(execFile)(process.execPath, args, { cwd: PROJECT, env: engine.sandbox.env });

const OUTPUTS = {
  'filter.yaml': { count: 2, results: [{}, { Fine: 10.5 }] },
  'nested.yaml': expect.arrayContaining(['Harbour line, stop 1: Pier']),
  'retries.yaml': {
    printed: 2,
    failed: [
      ['studio', 'BUSY', 3],
      ['attic', 'UNPLUGGED', 1],
    ],
  },
  'script.yaml': [
    { lap: 1, seconds: 92.5 },
    { lap: 2, seconds: 89 },
    { lap: 3, seconds: 125.25 },
  ],
  'totals.yaml': { meters: 3, totalKwh: 900, averageKwh: 300, heaviest: 'laundry' },
};

test.each(fs.readdirSync(EXAMPLES).filter((name) => name.endsWith('.yaml')))('examples/%s', async (name) => {
  const run = await engine.client.start(path.join(EXAMPLES, name));
  expect(await run.result()).toMatchObject({ output: OUTPUTS[name] });
});

test('every whole pipeline in the docs is enabled, and one that calls nothing runs', async () => {
  const pipelines = PAGES.filter((page) => !page.startsWith('examples/')).flatMap((page) =>
    codeOf(page, 'yaml')
      .filter((code) => /^nodes:/m.test(code) && /^name:/m.test(code) && page !== 'docs/plugins.md')
      .map((code) => [page, code]),
  );
  expect(pipelines.length).toBeGreaterThan(2);
  for (const [page, code] of pipelines) {
    const file = path.join(engine.sandbox.folder, engine.sandbox.write('from-docs.yaml', code));
    expect([page, validate(file).findings]).toEqual([page, []]);
    if (/type: (http|sql|bulkInsert|transaction|mqttPublish|readFile)|\$trigger/.test(code)) continue;
    expect([page, (await (await engine.client.start(file)).result()).error]).toEqual([page, undefined]);
  }
});

test("the README's program runs", async () => {
  const [program] = codeOf('README.md', 'js');
  expect((await node('--input-type=module', '--eval', program)).stdout).toMatch(
    /completed_with_errors[^]*UNPLUGGED/,
  );
});
