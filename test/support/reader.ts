import { spawn } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { blocksOf, codeOf } from './docs';
import { Command, PROJECT, until, type Sandbox } from './fanfold';

const DONE = '\n-- the block has ended --\n';

export interface Reading {
  /** Changes each block before it is used, as for a port. */
  adapt(code: string): string;
  /** Takes out of a text what differs from run to run, beyond times and layout. */
  steady?(text: string): string;
  /** Shell scripts that stand in for programs, by name. */
  programs?: Record<string, string>;
}

/** A reader's shell, in the sandbox's folder. */
function openShell(sandbox: Sandbox, programs: Reading['programs']) {
  const bin = path.join(sandbox.folder, 'bin');
  fs.mkdirSync(bin);
  // The real npx would write to the user's cache. Like this one, it is the parent of the command.
  const npx = `[ "$1" = fanfold ] && shift && node '${PROJECT}/dist/cli/main.js' "$@"`;
  for (const [name, text] of Object.entries({ npx, ...programs }))
    fs.writeFileSync(path.join(bin, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  const PATH = [bin, path.dirname(process.execPath), process.env.PATH].join(path.delimiter);
  const shell = new Command(spawn('bash', { cwd: sandbox.folder, env: { ...sandbox.env, PATH } }));
  // Job control is on in a terminal, where `kill %npx` reaches the whole job.
  shell.child.stdin!.write("exec 2>&1; set -m; trap 'for job in $(jobs -p); do kill -9 -$job; done' EXIT\n");

  return {
    async run(commands: string) {
      shell.stdout = '';
      shell.child.stdin!.write(`{\n${commands}} </dev/null; printf -- '${DONE}'\n`);
      await until(() => shell.stdout.includes(DONE), commands).catch(({ message }) => {
        throw new Error(`${message}It has printed:\n${shell.stdout}`);
      });
      return shell.stdout;
    },
    printed: () => shell.stdout,
    close: () => shell.kill('SIGTERM'),
  };
}

/** Gives a page's first block of commands, which call `fanfold` by its name. `check` gets what they have printed so far. */
export async function tryFirstCommands(
  sandbox: Sandbox,
  page: string,
  adapt: Reading['adapt'],
  check: (printed: () => string) => unknown,
) {
  const shell = openShell(sandbox, { fanfold: `exec node '${PROJECT}/dist/cli/main.js' "$@"` });
  try {
    await shell.run(adapt(codeOf(page, 'sh')[0]));
    await check(shell.printed);
  } finally {
    await shell.close();
  }
}

/**
 * Does what a page of the manual says, block by block. A `text` block has lines that the commands before it must print,
 * in that order, with `…` for what it leaves out. `check` comes last, while what the page started is still running.
 */
export async function followPage(
  sandbox: Sandbox,
  page: string,
  { adapt, steady = (text) => text, programs }: Reading,
  check: () => unknown,
) {
  const plain = (text: string) =>
    steady(text)
      .replace(/\b(\d+m)?[\d.]+m?s\b/g, '<time>')
      .replace(/\s+/g, ' ');
  const literal = (part: string) =>
    plain(part)
      .trim()
      .replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const blocks = blocksOf(page);
  expect(blocks.map(({ language }) => language)).toContain('text');
  const shell = openShell(sandbox, programs);
  try {
    let printed = '';
    for (const { prose, language, code: written } of blocks) {
      const code = adapt(written);
      if (language === 'sh') printed = await shell.run(code);
      else if (language === 'text')
        expect(plain(printed)).toMatch(
          new RegExp(code.split(/[\n…]/).map(literal).filter(Boolean).join('.*')),
        );
      else await shell.run(`cat > ${/Save this as `(.+?)`/.exec(prose)![1]} <<'END'\n${code}END\n`);
    }
    await check();
  } finally {
    await shell.close();
  }
}
