import fs from 'node:fs';
import path from 'node:path';
import { Command } from 'commander';
import { addCodecFlag } from '../../src/apps/cli/codec';
import { addEnvironmentFlag } from '../../src/apps/cli/environment';
import { compile } from '../../src/language/pipeline';
import { Registry } from '../../src/nodes/registry';
import { PAGES, WHOLE_PIPELINES, codeOf } from '../support/docs';

const CLI = path.join(__dirname, '../../src/apps/cli');

/** The command line with all its commands, none of which is run. */
function commandLine() {
  const program = new Command();
  const modules = fs.readdirSync(CLI).filter((name) => name !== 'main.ts');
  const exported = modules.flatMap((name) => Object.entries<any>(jest.requireActual(path.join(CLI, name))));
  const main = fs.readFileSync(path.join(CLI, 'main.ts'), 'utf8');
  for (const [name, add] of exported) if (main.includes(`\n  ${name},\n`)) add(program);
  addCodecFlag(program);
  addEnvironmentFlag(program);
  return program;
}

const commandsIn = (page: string) =>
  codeOf(page, 'sh').flatMap((code) => [...code.matchAll(/\bfanfold ([^#|\n]+)/g)].map(([, line]) => line));

test.each(WHOLE_PIPELINES)('a whole pipeline in %s has no finding', (_, code) => {
  expect(compile(code, new Registry()).findings).toEqual([]);
});

test('every command and flag in an example exists', () => {
  const program = commandLine();
  const unknown = PAGES.flatMap(commandsIn).filter((line) => {
    const words = line.split(' ');
    const named = (parent: Command, word: string) => parent.commands.find((each) => each.name() === word);
    const top = named(program, words[0]);
    const command = top && (named(top, words[1]) ?? top);
    const flags = words.filter((word) => word.startsWith('--'));
    return !command || flags.some((flag) => !command.options.some(({ long }) => long === flag));
  });
  expect(unknown).toEqual([]);
});
