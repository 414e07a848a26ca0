import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

const FILES = {
  'common.cjs': 'const plugin = { nodes: [{ type: "a" }], handlers: { one() {} } }; module.exports = plugin;',
  'modern.mjs': 'export const nodes = [{ type: await Promise.resolve("b") }];',
  'default.mjs': 'export default { handlers: { two() {} } };',
  'node_modules/some-plugin/index.js': 'exports.nodes = [{ type: "c" }];',
  'node_modules/esm-plugin/package.json': '{"type": "module", "exports": "./main.js"}',
  'node_modules/esm-plugin/main.js': 'export const nodes = [{ type: "d" }];',
  'rival.cjs': 'exports.handlers = { one() {} };',
  'empty.cjs': '',
  'throws.cjs': 'throw new Error("no licence key");',
  'needs.cjs': 'require("a-missing-library");',
  'object.cjs': 'exports.nodes = {};',
  'number.cjs': 'exports.handlers = { one: 1 };',
};

let folder: string;

beforeAll(() => {
  folder = fs.mkdtempSync(join(tmpdir(), 'fanfold-plugins-'));
  for (const [name, text] of Object.entries(FILES)) {
    fs.mkdirSync(dirname(join(folder, name)), { recursive: true });
    fs.writeFileSync(join(folder, name), text);
  }
});

afterAll(() => fs.rmSync(folder, { recursive: true }));

/** In a process of its own, since jest replaces the module loader. */
function load(...plugins: string[]) {
  const code = `require(${JSON.stringify(join(__dirname, '../../dist/nodes/plugins'))})
    .loadPlugins(${JSON.stringify(plugins)})
    .then(({ nodes, handlers }) => [...nodes.map(({ type }) => type), ...Object.keys(handlers)].join(),
      (error) => error.code + ': ' + error.message)
    .then(console.log)`;
  return execFileSync(process.execPath, ['-e', code], { cwd: folder, encoding: 'utf8' }).trim();
}

test('loads CommonJS and ES modules, by path or by package name, each once', () => {
  const plugins = [
    'common.cjs',
    './modern.mjs',
    join(folder, 'default.mjs'),
    'some-plugin',
    'esm-plugin',
    './common.cjs',
  ];
  expect(load(...plugins)).toBe('a,b,c,d,one,two');
});

test.each([
  ['./missing.cjs', 'is neither a file nor an installed package'],
  ['missing', 'is neither a file nor an installed package'],
  ['plugins/missing.cjs', 'is neither a file nor an installed package'],
  ['needs.cjs', "could not be loaded: Cannot find module 'a-missing-library'"],
  ['throws.cjs', 'could not be loaded: no licence key'],
  ['empty.cjs', 'exports neither'],
  ['object.cjs', 'must export "nodes" as an array'],
  ['number.cjs', 'has a handler "one" that is not a function'],
  ['rival.cjs', 'has a handler "one", and so has an earlier plugin'],
])('says that %s %s', (plugin, problem) => {
  expect(load('common.cjs', plugin)).toContain(`PLUGIN: the plugin ${plugin} ${problem}`);
});
