import { spawn } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { blocksOf } from '../support/docs';
import { Command, PROJECT, inSandbox, until, type Sandbox } from '../support/fanfold';
import { freePort } from '../support/services';

const DONE = '\n-- the block has ended --\n';

/** A reader's shell, in a folder that stands for the clone. */
function openShell(sandbox: Sandbox, port: string) {
  const bin = path.join(sandbox.folder, 'bin');
  fs.mkdirSync(bin);
  fs.symlinkSync(path.join(PROJECT, 'examples'), path.join(sandbox.folder, 'examples'));
  const program = (name: string, text: string) =>
    fs.writeFileSync(path.join(bin, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  // The real npx would write to the user's cache. Like this one, it is the parent of the command.
  program('npx', `[ "$1" = fanfold ] && shift && node '${PROJECT}/dist/cli/main.js' "$@"`);
  // The reader waits until a part of the run is done, which on a busy machine takes longer.
  program(
    'sleep',
    `until curl -s 127.0.0.1:${port} | grep -q '"stored":[1-5][0-9]'; do /bin/sleep 0.2; done`,
  );
  const PATH = [bin, path.dirname(process.execPath), process.env.PATH].join(path.delimiter);
  const shell = new Command(spawn('bash', { cwd: sandbox.folder, env: { ...sandbox.env, PATH } }));
  // Job control is on in a terminal, where `kill %npx` reaches the whole job.
  shell.child.stdin!.write("exec 2>&1; set -m; trap 'for job in $(jobs -p); do kill -9 -$job; done' EXIT\n");

  return {
    async run(commands: string) {
      shell.stdout = '';
      shell.child.stdin!.write(`{\n${commands}} </dev/null; printf -- '${DONE}'\n`);
      await until(() => shell.stdout.includes(DONE), commands);
      return shell.stdout;
    },
    close() {
      shell.child.stdin!.end();
      return shell.exited;
    },
  };
}

/** Times and layout differ from run to run, and so do the counts at the moment of the kill. */
const steady = (text: string) =>
  text
    .replace(/\d{4}-\S+Z +60 +\d+ +\d+/g, '<progress>')
    .replace(/\b(\d+m)?[\d.]+m?s\b/g, '<time>')
    .replace(/\s+/g, ' ');

/** Matches output that has these lines in this order. A `…` stands for what the page leaves out. */
function patternOf(shown: string) {
  const parts = shown.split(/[\n…]/).map((part) => steady(part).trim());
  return new RegExp(parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('.*'));
}

test(
  "the tutorial's commands print what it shows",
  inSandbox(async (sandbox) => {
    const port = String(await freePort());
    const shell = openShell(sandbox, port);
    const blocks = blocksOf('docs/tutorial.md');
    expect(new Set(blocks.map(({ language }) => language))).toEqual(new Set(['sh', 'text', 'yaml']));
    try {
      let printed = '';
      for (const { prose, language, code: written } of blocks) {
        const code = written.replaceAll('8300', port);
        if (language === 'sh') printed = await shell.run(code);
        else if (language === 'text') expect(steady(printed)).toMatch(patternOf(code));
        else await shell.run(`cat > ${/Save this as `(.+?)`/.exec(prose)![1]} <<'END'\n${code}END\n`);
      }
      expect(fs.existsSync(path.join(sandbox.folder, 'tutorial'))).toBe(false);
    } finally {
      await shell.close();
    }
  }),
  400_000,
);
