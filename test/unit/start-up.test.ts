import { spawnSync } from 'node:child_process';
import path from 'node:path';

const project = path.join(__dirname, '../..');

/** The packages that a command has loaded when it ends. */
function packagesOf(...args: string[]) {
  const probe = `process.on('exit', () => console.error(Object.keys(require.cache).join('\\n')));
    require('./dist/cli/main.js');`;
  const { stderr, status } = spawnSync(process.execPath, ['-e', probe, '--', ...args], {
    cwd: project,
    encoding: 'utf8',
  });
  expect(status).toBe(0);
  return new Set(stderr.match(/(?<=node_modules\/)(@[\w-]+\/)?[\w.-]+/g));
}

// Each of these takes longer to load than the command takes to do its work.
test('--help loads neither the compiler nor Temporal', () => {
  const loaded = packagesOf('--help');
  expect(loaded).toContain('commander');
  for (const name of ['zod', 'yaml', '@temporalio/common']) expect(loaded).not.toContain(name);
});

test('validate loads no client of anything', () => {
  const loaded = packagesOf('validate', 'examples/totals.yaml');
  expect(loaded).toContain('zod');
  for (const name of ['@temporalio/common', 'undici', 'pg', 'ajv']) expect(loaded).not.toContain(name);
});
