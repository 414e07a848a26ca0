// Installs the last commit as users would, from a tarball and from a git URL, and uses it in each way.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { isBuiltin } from 'node:module';
import os from 'node:os';
import path from 'node:path';
import { pathToFileURL } from 'node:url';

const checkout = path.dirname(import.meta.dirname);
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'fanfold-package-'));
const clone = path.join(scratch, 'clone');

/** Without the variables that would point at a cluster, and those by which `npm run` describes this project. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(FANFOLD_|TEMPORAL_(?!CLI_PATH)|npm_package_|npm_config_local_prefix)/.test(name),
  ),
);

const PIPELINE = {
  name: 'squares',
  nodes: [
    {
      name: 'Each',
      type: 'forEach',
      config: { sourceArray: [1, 2, 3] },
      body: [
        { name: 'Square', type: 'javascript', config: { code: 'return $item * $item;' } },
        { name: 'Gather', type: 'buildArray', config: { value: '{{ $node["Square"].result }}' } },
      ],
    },
    { name: 'Squares', type: 'set', config: { value: '{{ $node["Gather"].result }}' } },
  ],
};
const SQUARES = [1, 4, 9];

/** Finds the package in a `require`, an `import()` or a call of what `createRequire` gives. */
const IMPORT = /(?:\brequire|\bimport|\(__filename\))\(["']((?:@[\w-]+\/)?\w[\w.:-]*)/g;

const NAMES = '{ connect, createWorker, defineNode, evaluateLogic, validate, z }';
const PROGRAM = `
const double = defineNode({
  type: 'double',
  description: 'Doubles a number.',
  config: z.object({ of: z.number() }),
  run: ({ of }) => of * 2,
});

async function main() {
  const client = await connect({ plugins: [{ nodes: [double] }] });
  try {
    const squares = await client.start('pipeline.json');
    const doubled = await client.start({ name: 'plugin', nodes: [{ name: 'Double', type: double.type, config: { of: 21 } }] });
    const each = await client.forEach([{ word: 'fan' }, { word: 'fold' }], async ({ word }) => word.length, { concurrency: 2, itemKey: '{{ $item.word }}', resultMode: 'all' });
    let letters = 0;
    for await (const length of each.results()) letters += length;
    console.log(JSON.stringify([
      letters,
      (await squares.result()).output,
      (await doubled.result()).output,
      evaluateLogic({ '+': [1, { var: 'a' }] }, { a: 2 }),
      (await validate('pipeline.json')).enabled,
      typeof createWorker,
    ]));
  } finally {
    await client.close();
  }
}
void main();
`;
const TYPED = `import ${NAMES} from 'fanfold';${PROGRAM}
// @ts-expect-error -- if this compiled, the types would be lost to "any"
export const wrong = () => connect({ address: 7233 });

export async function flow(rows: AsyncIterable<{ id: number }>) {
  const client = await connect();
  // @ts-expect-error -- a row has no such field
  await client.forEach(rows, (row) => row.name);
  // @ts-expect-error -- there is no such error mode
  await client.forEach(rows, (row) => row.id, { errorMode: 'carryOn' });
  for await (const value of (await client.forEach(rows, async (row) => row.id)).results()) {
    // @ts-expect-error -- the function gave a number
    value.toUpperCase();
  }
}
`;

const FILES = {
  'package.json': JSON.stringify({ name: 'consumer', private: true }),
  'pipeline.json': JSON.stringify(PIPELINE),
  'program.mjs': `import ${NAMES} from 'fanfold';${PROGRAM}`,
  'program.cjs': `const ${NAMES} = require('fanfold');${PROGRAM}`,
  'typed.mts': TYPED,
  'typed.cts': TYPED,
  'tsconfig.json': JSON.stringify({
    compilerOptions: { strict: true, module: 'node20', types: ['node'], noEmit: true, skipLibCheck: false },
  }),
};

function run(cwd, program, ...args) {
  console.error(`${path.basename(cwd)}: ${[path.basename(program), ...args].join(' ')}`);
  return execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
}

/** Most packages are loaded only when a pipeline uses them, so no run would show that one is missing. */
function checkDependencies(installed) {
  const { dependencies } = JSON.parse(fs.readFileSync(path.join(installed, 'package.json'), 'utf8'));
  const imported = new Set();
  for (const file of fs.readdirSync(path.join(installed, 'dist'), { recursive: true })) {
    const isBundle = file === 'workflow-bundle.js' || file.startsWith(path.join('apps', 'ui', 'web'));
    if (isBundle || !file.endsWith('.js')) continue;
    const code = fs.readFileSync(path.join(installed, 'dist', file), 'utf8');
    for (const [, name] of code.matchAll(IMPORT))
      if (!isBuiltin(name) && !name.startsWith('node:')) imported.add(name);
  }
  // Fastify's own range for it admits releases that need Node 22.
  imported.add('light-my-request');
  assert.deepEqual(Object.keys(dependencies).sort(), [...imported].sort());
}

function check(name, specifier) {
  const folder = path.join(scratch, name);
  const installed = path.join(folder, 'node_modules/fanfold');
  fs.mkdirSync(folder);
  for (const [file, text] of Object.entries(FILES)) fs.writeFileSync(path.join(folder, file), text);
  run(folder, 'npm', 'install', '--no-audit', '--no-fund', specifier);

  for (const file of ['pipeline.schema.json', 'dist/workflow-bundle.js', 'dist/apps/ui/web/index.html'])
    assert.ok(fs.existsSync(path.join(installed, file)), `${file} is not in the package`);
  checkDependencies(installed);

  const report = JSON.parse(run(folder, 'npx', '--no', 'fanfold', 'run', 'pipeline.json', '--json'));
  assert.deepEqual([report.status, report.output], ['completed', SQUARES]);
  for (const program of ['program.mjs', 'program.cjs'])
    assert.deepEqual(JSON.parse(run(folder, 'node', program)), [7, SQUARES, 42, 3, true, 'function']);
  run(folder, path.join(clone, 'node_modules/.bin/tsc'));
}

try {
  run(scratch, 'git', 'clone', '--quiet', checkout, clone);
  const tarball = run(clone, 'npm', 'pack', '--loglevel=warn').trim().split('\n').at(-1);
  check('from-tarball', path.join(clone, tarball));
  check('from-git', `git+${pathToFileURL(clone)}`);
  fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  console.error('The package works from a tarball and from git.');
} catch (error) {
  console.error(`${error.message}\n${error.stdout ?? ''}\nThe files are kept in ${scratch}.`);
  process.exitCode = 1;
}
