import fs from 'node:fs';
import path from 'node:path';
import { Command } from 'commander';
import { parse } from 'yaml';
import * as fanfold from '../../src';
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

const ok = () => ({ status: 200 });

/** For each page that starts with a pipeline: what it is simulated with, and what must come of that. */
const FIRST_PIPELINES: Record<string, [fanfold.SimulateOptions, object]> = {
  'README.md': [
    { mocks: { Orders: () => [{ id: 1 }, { id: 2 }], Invoice: ok } },
    { requests: { Invoice: [{ body: { id: 1 } }, { body: { id: 2 } }] } },
  ],
  'docs/expressions.md': [{}, { report: { output: 4 } }],
  'docs/files.md': [
    { mocks: { Files: () => [{ path: 'inbox/a.csv' }], Rows: () => [{ count: 2 }] } },
    {
      requests: {
        Rows: [{ path: 'inbox/a.csv' }],
        Insert: [{ table: 'stock', row: [{ count: 2 }] }],
        Move: [{ from: 'inbox/a.csv', to: 'done/' }],
      },
    },
  ],
  'docs/loops.md': [{}, { report: { output: 16 } }],
  'docs/memory.md': [
    { mocks: { Export: () => [{ email: 'a@example.com' }], Create: ok } },
    { requests: { Create: [{ method: 'POST', body: { email: 'a@example.com' } }] } },
  ],
  'docs/pace.md': [
    { input: [1, 2, 3], mocks: { Label: () => ({ body: { cost: 10 } }) } },
    { report: { nodes: { Each: { items: { succeeded: 3 }, spent: 30 } } } },
  ],
  'docs/pipelines.md': [
    { input: { id: 7 }, mocks: { Order: () => ({ body: { total: 501 } }) } },
    { report: { output: 'held' }, requests: { Order: [{ url: 'https://shop.example.com/orders/7' }] } },
  ],
  'docs/sql.md': [
    { mocks: { Orders: () => [{ id: 1, total: 120 }] } },
    {
      requests: {
        Orders: [{ params: [100] }],
        Save: [{ table: 'sales.orders', row: [{ id: 1, total: 120 }] }],
      },
    },
  ],
  'docs/steps.md': [
    {
      input: [{ id: 1 }],
      mocks: { Charge: ok, Mail: (_, { attempt }) => ({ status: attempt === 1 ? 503 : 200 }) },
    },
    { requests: { Charge: [{ body: { id: 1 } }], Mail: [{ body: { id: 1 } }, { body: { id: 1 } }] } },
  ],
  'docs/unattended.md': [
    { state: { since: 4 }, mocks: { Orders: () => ({ body: [{ id: 'o1', version: 9 }] }), Send: ok } },
    {
      report: { output: { since: 9 } },
      requests: {
        Orders: [{ url: 'https://shop.example.com/orders?since=4' }],
        Send: [{ url: 'https://erp.example.com/orders/o1' }],
      },
    },
  ],
};

test.each(Object.keys(FIRST_PIPELINES))('the first pipeline of %s does what the page says', async (page) => {
  const [options, outcome] = FIRST_PIPELINES[page];
  const simulation = await fanfold.simulate(parse(codeOf(page, 'yaml')[0]), options);
  expect(simulation.report).toMatchObject({ status: 'completed' });
  expect(simulation).toMatchObject(outcome);
});

describe('docs/testing.md', () => {
  // The example is itself a test.
  new Function('require', 'test', 'expect', codeOf('docs/testing.md', 'js')[0])(() => fanfold, test, expect);
});
