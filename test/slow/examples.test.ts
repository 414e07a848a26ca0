import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { validate } from '../../src';
import { WHOLE_PIPELINES, codeOf, readPage } from '../support/docs';
import { PROJECT, useWorker } from '../support/fanfold';
import { each, range, step } from '../support/pipelines';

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

test('every whole pipeline in the docs that needs nothing from outside runs', async () => {
  const pipelines = WHOLE_PIPELINES.filter(
    ([, code]) => !/type: (http|sql|bulkInsert|transaction|mqttPublish|readFile)|\$trigger/.test(code),
  );
  expect(pipelines).not.toHaveLength(0);
  for (const [page, code] of pipelines) {
    const file = path.join(engine.sandbox.folder, engine.sandbox.write('from-docs.yaml', code));
    expect([page, (await (await engine.client.start(file)).result()).status]).toEqual([page, 'completed']);
  }
});

test('no example has a warning', () => {
  const files = fs
    .readdirSync(EXAMPLES, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.yaml'));
  expect(files).toContain(path.join('push-customers', 'pipeline.yaml'));
  for (const file of files) expect([file, validate(path.join(EXAMPLES, file)).findings]).toEqual([file, []]);
});

test('each recipe has under 40 lines, and ends with an alert', () => {
  const recipes = [...readPage('README.md').matchAll(/\(examples\/([\w-]+)\/README/g)].map(
    ([, name]) => name,
  );
  expect(recipes).toContain('billing');
  for (const name of [...recipes, 'push-customers']) {
    const text = readPage(`examples/${name}/pipeline.yaml`);
    expect([name, text.trimEnd().split('\n').slice(39)]).toEqual([name, []]);
    expect(text).toContain('\nfinally:\n  - name: Alert\n');
  }
});

test('a node after a loop can write all its rejects to a file', async () => {
  const ids = range(120).map((index) => `C${index}`);
  const { report } = await engine.run([
    each(
      ids.map((id) => ({ id })),
      { errorMode: 'continue', concurrency: 8 },
      [step('Check', 'validate', { value: '{{ $item }}', schema: { type: 'object', required: ['email'] } })],
    ),
    step('Rejects', 'writeFile', {
      path: 'rejects.csv',
      value: '{{ map($node["End Each"].errors, merge(.item, {error: .error})) }}',
    }),
  ]);
  expect(report.output).toMatchObject({ count: 120 });
  expect(engine.sandbox.read('rejects.csv').match(/^C\d+/gm)).toEqual(ids);
});

test("the README's program runs", async () => {
  const own =
    'const customers = [{ id: 7 }], crm = { upsert: (row, key) => console.log(row.id, typeof key) };';
  const { stdout } = await node('--input-type=module', '--eval', own + codeOf('README.md', 'js')[0]);
  expect(stdout).toMatch(/7.* string\ncompleted\n/);
});

test("the SDK's program runs", async () => {
  const [program] = codeOf('docs/sdk.md', 'js');
  expect((await node('--input-type=module', '--eval', program)).stdout).toMatch(
    /completed_with_errors[^]*UNPLUGGED/,
  );
});

test("the SDK's function with steps runs", async () => {
  const own = `const orders = [{ id: 7 }], pay = ({ id }) => 'ch_' + id, mail = (_, charge) => console.log('mailed', charge);`;
  const { stdout } = await node('--input-type=module', '--eval', own + codeOf('docs/sdk.md', 'js')[1]);
  expect(stdout).toBe('mailed ch_7\nch_7\n');
});
