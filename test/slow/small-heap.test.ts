import fs from 'node:fs';
import path from 'node:path';
import { inSandbox } from '../support/fanfold';
import { constant, range, resultOf, step } from '../support/pipelines';

const NODE_OPTIONS = '--max-old-space-size=256';
const rows = (line: (n: number) => string) => range(1_500_000).map(line);

test.each([
  ['groupBy', constant('All', '{{ len(groupBy($node["Rows"].result, .id)) }}')],
  ['sortBy', constant('All', '{{ len(sortBy($node["Rows"].result, .id)) }}')],
  ['a field that is read whole', step('All', 'validate', { value: resultOf('Rows'), schema: {} })],
])(
  '%s over more rows than fit fails as LIMIT',
  inSandbox(async (sandbox, _: string, node: object) => {
    const text = rows((n) => `${n},Name of ${n},n${n}@example.com,${n}.50,${n}th Street\n`).join('');
    fs.writeFileSync(path.join(sandbox.folder, 'rows.csv'), `id,name,email,amount,street\n${text}`);
    Object.assign(sandbox.env, { NODE_OPTIONS });
    const report = await sandbox.json(
      'run',
      sandbox.file([step('Rows', 'readFile', { path: 'rows.csv' }), node]),
    );
    expect(report.nodes.All).toMatchObject({ status: 'failed', code: 'LIMIT' });
  }),
);

test(
  'an input that does not fit is refused',
  inSandbox(async (sandbox) => {
    fs.writeFileSync(
      path.join(sandbox.folder, 'input.json'),
      `[${rows((n) => `{"id":${n},"name":"n${n}"}`)}]`,
    );
    Object.assign(sandbox.env, { NODE_OPTIONS });
    const ran = await sandbox.fanfold('run', sandbox.file([constant('One', 1)]), '--input', '@input.json');
    expect(ran).toMatchObject({ stderr: expect.stringContaining('LIMIT') });
  }),
);
