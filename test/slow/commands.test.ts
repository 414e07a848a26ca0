import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { PROJECT, inSandbox, until } from '../support/fanfold';
import { each, send, step } from '../support/pipelines';

test.concurrent(
  'Ctrl-C is a Stop',
  inSandbox(async (sandbox) => {
    const command = sandbox.start('run', sandbox.file([each([{}, { hang: true }], {}, [send()])]), '--json');
    await until(() => sandbox.api.calls.length === 2);
    void command.kill('SIGINT');
    expect(await command.json()).toMatchObject({
      exit: 130,
      status: 'cancelled',
      output: { successCount: 1 },
    });
  }),
);

test.concurrent(
  'a missing file and an unreachable API fail the run by name',
  inSandbox(async (sandbox) => {
    sandbox.api.close();
    const settings = { onError: 'continueExecution' };
    const { status, stdout, stderr } = await sandbox.fanfold(
      'run',
      sandbox.file([step('Rows', 'readFile', { path: 'absent.csv' }, { settings }), send({})]),
    );
    expect([status, stdout]).toEqual([1, expect.stringMatching(/absent\.csv[^]*127\.0\.0\.1.*refused/i)]);
    expect(stdout + stderr).not.toMatch(/\n\s+at /);
  }),
);

test.concurrent(
  'npm start pushes the customers, and says what to try next',
  inSandbox(async ({ env }) => {
    const start = ['examples/push-customers/start.mjs'];
    const { stdout } = await promisify(execFile)(process.execPath, start, { cwd: PROJECT, env });
    expect(stdout).toMatch(/"pushed":57,"rejected":3[^]*stored 57 customers[^]*Try next/);
  }),
);
