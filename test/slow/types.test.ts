import { spawnSync } from 'node:child_process';
import path from 'node:path';
import { PROJECT } from '../support/fanfold';

test("the SDK's types accept what is right, and refuse each mistake", () => {
  const flags = [
    '--ignoreConfig',
    '--noEmit',
    '--strict',
    '--skipLibCheck',
    '--module',
    'node20',
    '--types',
    'node',
  ];
  const { status, stdout } = spawnSync(
    path.join(PROJECT, 'node_modules/.bin/tsc'),
    [...flags, 'test/types/sdk.ts'],
    {
      cwd: PROJECT,
      encoding: 'utf8',
    },
  );
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
