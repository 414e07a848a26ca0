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
    expect(stdout).toMatch(/57 succeeded, 3 failed[^]*stored 57 customers[^]*3 rows failed[^]*Try next/);
  }),
);

test.concurrent(
  'a run that its budget pauses says so, and how to go on',
  inSandbox(async (sandbox) => {
    const skip = step('Skip', 'skip', { reason: 'free' }, { when: '{{ $item.cost == 0 }}' });
    const items = [0, 2, 2, 2].map((cost) => ({ cost }));
    const budget = { cost: '{{ $item.cost }}', limit: 3 };
    const command = sandbox.start(
      'run',
      sandbox.file([each(items, { budget }, [skip, send()])]),
      '--id',
      'a',
    );
    const advice = /Paused by its budget: "Each" has spent 4\.\n.*fanfold tune a --budget/;
    await until(() => advice.test(command.stderr));
    expect(command.stderr).toContain('Each: 3/4 | paused');
    expect((await sandbox.fanfold('resume', 'a')).stderr).toMatch(advice);

    await command.kill();
    expect((await sandbox.fanfold('tune', 'a', '--budget', '9')).stderr).toContain('fanfold resume a');
    expect(await sandbox.json('resume', 'a')).toMatchObject({ exit: 0, nodes: { Each: { spent: 6 } } });
  }),
);
