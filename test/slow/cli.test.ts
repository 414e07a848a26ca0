import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { PROJECT, inSandbox, until } from '../support/fanfold';
import { constant, each, send } from '../support/pipelines';

const isAlive = (pid: number) =>
  fs.existsSync('/proc') ? fs.existsSync(`/proc/${pid}/cwd`) : process.kill(pid, 0);
const expectNoStack = (text: string) => expect(text).not.toMatch(/\n\s+at /);

test.concurrent(
  'a run prints a summary and what to do next, and leaves nothing running',
  inSandbox(async (sandbox) => {
    const file = sandbox.file([
      each([{}, { statuses: [400] }, { hang: true }], { errorMode: 'continue' }, [send()]),
    ]);
    const command = sandbox.start('run', file, '--id', 'first');
    await until(() => sandbox.api.calls.length === 3);
    const server = sandbox.serverPid();
    sandbox.api.release();
    const { status, stdout, stderr } = await command.exited;
    expect([status, isAlive(server)]).toEqual([3, false]);
    expect(stdout).toMatch(
      /3 items: 2 succeeded, 1 failed \(activity\)[^]*1x +Send +HTTP_400 +item 1: HTTP 400/,
    );
    expect(stderr).toContain('fanfold retry first');
    expect(await sandbox.lines('items', 'first', 'Send', '--status', 'failed')).toMatchObject([
      { index: 1, code: 'HTTP_400' },
    ]);
    expect(await sandbox.json('retry', 'first', '--set-item', '1={"a=b":1}')).toMatchObject({
      exit: 0,
      retryOf: 'first',
    });
  }),
);

test.concurrent(
  'bad input is named, with no stack trace',
  inSandbox(async (sandbox) => {
    const good = sandbox.write('good.json', sandbox.pipeline([constant('One', 1)]));
    const typo = sandbox.write(
      'typo.yaml',
      'name: t\nnodes:\n  - name: A\n    type: set\n    config: { valu: 1 }\n',
    );
    const refused = async (args: string[], message: RegExp) => {
      const { status, stderr } = await sandbox.fanfold(...args);
      expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
      expectNoStack(stderr);
    };
    await refused(['run', typo], /typo\.yaml:5:\d+.*"value"/);
    await refused(['run', 'absent.yaml'], /absent\.yaml: there is no such file/);
    await refused(['run', good, '--input', '{oops'], /--input is not JSON/);
    await refused(['run', good, '--plugin', './absent.js'], /absent\.js/);
    await refused(['run', good, '--detach'], /fanfold dev/);
    await refused(['rnu', good], /Did you mean/);
    sandbox.env.TEMPORAL_CLI_PATH = path.join(sandbox.folder, 'absent');
    await refused(['run', good], /TEMPORAL_CLI_PATH/);
  }),
);

test.concurrent('every command has an example in its help', async () => {
  // All the helps from one process: it prints them where it would have read its arguments.
  const script = `require('commander').Command.prototype.parseAsync = async function () {
      for (const command of this.commands) {
        process.stdout.write('\\0' + command.name() + '\\0');
        command.outputHelp();
      }
    };
    require('./dist/cli/main.js');`;
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', script], { cwd: PROJECT });
  const helps = [...stdout.matchAll(/\0(.*?)\0([^\0]*)/g)];
  expect(helps.length).toBeGreaterThan(12);
  for (const [, name, help] of helps) expect(help).toContain(`Examples:\n  fanfold ${name}`);
});
