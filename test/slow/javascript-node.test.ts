import { execFileSync } from 'node:child_process';
import { Environment } from '../../src/nodes/environment';
import { nodeContext } from '../support/node-context';

// The script thread starts from a compiled file.
const NODE = require.resolve('../../dist/nodes/javascript');
const { javascriptNode } = require(NODE);

const environment = new Environment({ root: '.' });
afterAll(() => environment.close());

const run = (code: string, variables = {}, overrides = {}) =>
  javascriptNode.run({ code }, nodeContext(environment, { variables: () => variables, ...overrides }));
const failure = (...args: Parameters<typeof run>) =>
  run(...args).then(
    (result) => ({ unexpected: result }),
    ({ code, message, transient }) => ({ code, message, transient }),
  );

/** One instruction that takes minutes, during which QuickJS never looks at the time. */
const UNINTERRUPTIBLE = 'return "a".repeat(4e6).indexOf("a".repeat(2e6) + "b");';

describe('results', () => {
  test.each([
    ['return 1 + 1 // two', 2],
    ['', null],
    [
      'return [undefined, NaN, new Date(0), 2n ** 64n];',
      [null, null, '1970-01-01T00:00:00.000Z', `${2n ** 64n}`],
    ],
    ['return await Promise.resolve("later");', 'later'],
    ['return Promise.resolve("later");', 'later'],
    ['return globalThis["Prom" + "ise"].resolve("later");', 'later'],
    ['const all = []; Promise.resolve(1).then((one) => all.push(one)); return all;', [1]],
    ['return [typeof process, typeof require, typeof fetch, typeof $secret];', Array(4).fill('undefined')],
    ['const error = new Error(); error.name = "Mine"; return error.name;', 'Mine'],
  ])('%s', async (code, expected) => {
    expect(await run(code)).toEqual(expected);
  });

  test('variables have a $, and those of loops also go without', async () => {
    const variables = { item: 1, order: 2, vars: 3 };
    expect(await run('return [$item, item, $order, order, $vars, typeof vars];', variables)).toEqual([
      1,
      1,
      2,
      2,
      3,
      'undefined',
    ]);
    expect(await run('const item = $item + 1; return item;', variables)).toBe(2);
  });

  test('any text and any key goes in and out unchanged', async () => {
    const json = '{"__proto__":{"a":1},"text":"\\u0000 \\ud800 😀 \\ufeff"}';
    expect(JSON.stringify(await run('return $item;', { item: JSON.parse(json) }))).toBe(
      JSON.stringify(JSON.parse(json)),
    );
  });

  test('calls made together each get their own result', async () => {
    const items = [...Array(1000).keys()];
    expect(await Promise.all(items.map((item) => run('return $item * 2;', { item })))).toEqual(
      items.map((item) => item * 2),
    );
  });
});

describe('isolation', () => {
  test.each([
    'globalThis.seen = (globalThis.seen ?? 0) + 1; return seen;',
    'Object.prototype.seen = ({}.seen ?? 0) + 1; return {}.seen;',
    'const hidden = Object.getPrototypeOf([].values()); hidden.seen = (hidden.seen ?? 0) + 1; return hidden.seen;',
    'const had = Object.isFrozen(globalThis); Object.freeze(globalThis); return had ? 2 : 1;',
    'const one = JSON.parse("1"); JSON.parse = JSON.stringify = () => 2; return one;',
    'const random = Math.random(); delete Math.random; return Math.ceil(random);',
    'Promise.resolve().then(() => 0).then(() => { globalThis.late = 2; }); return globalThis.late ?? 1;',
    'const seen = new Uint8Array(2e7); const sum = seen[5] + seen[1e7] + 1; seen.fill(7); return sum;',
  ])('%s', async (code) => {
    for (let round = 0; round < 3; round++) expect(await run(code)).toBe(1);
  });

  test('scripts that take turns, more than stay compiled, each start as they did first', async () => {
    const codes = Array.from(
      { length: 40 },
      (_, n) => `const mine = [${'1,'.repeat(n * 50)}]; $script.calls = ($script.calls ?? 0) + 1;
        globalThis.litter = Array(1e4).fill("${n}"); return [mine.length, $script.calls];`,
    );
    for (const n of [...codes.keys(), 39, 10, 39, 0, 10]) expect(await run(codes[n])).toEqual([n * 50, 1]);
  });

  test('a script too large to stay compiled runs all the same', async () => {
    const code = `globalThis.n = (globalThis.n ?? 0) + 1; return n + "${'x'.repeat(5e6)}".length;`;
    for (let round = 0; round < 2; round++) expect(await run(code)).toBe(5e6 + 1);
  });

  test('the variables of one call are gone in the next', async () => {
    await run('return $order;', { order: 1 });
    expect(await run('return [typeof $order, typeof order];')).toEqual(['undefined', 'undefined']);
  });

  test('each call has its own random numbers', async () => {
    expect(await run('return Math.random();')).not.toBe(await run('return Math.random();'));
  });
});

describe('failures', () => {
  test.each([
    ['const a = 1;\nthrow new Error("no good");', /^no good \(line 2\)$/],
    ['\n\nreturn null.a;', /^TypeError: .*\(line 3\)$/],
    ['\nreturn missing;', /^ReferenceError: .*missing.*\(line 2\)$/],
    ['let a;\nlet b = ;', /^SyntaxError: .*\(line 2\)$/],
    ['return 1; }', /^SyntaxError/],
    ['if (true) {', /^SyntaxError: .*\(at the end of the code\)$/],
    ['throw "text";', /^text$/],
    ['throw { status: 3 };', /^{"status":3}$/],
    ['throw null;', /^null$/],
    ['throw { get message() { throw 1; } };', /cannot be shown/],
    ['const a = {}; a.a = a; return a;', /circular/],
    ['await new Promise(() => {});', /nothing will settle/],
    ['const down = () => down() + 1; down();', /stack overflow/],
    ['return JSON.parse("[".repeat(1e6));', /stack overflow/],
  ])('%s', async (code, message) => {
    expect(await failure(code)).toEqual({
      code: 'SCRIPT',
      message: expect.stringMatching(message),
      transient: false,
    });
    expect(await run('return 1;')).toBe(1);
  });

  test('an error may say that it is transient', async () => {
    const code = 'throw Object.assign(new Error("busy"), { transient: true });';
    expect(await failure(code)).toMatchObject({ code: 'SCRIPT', transient: true });
  });

  test.each([
    'for (;;);',
    'for (;;) try { for (;;); } catch {}',
    'for (;;) await 0;',
    'return /^(a+)+$/.test("a".repeat(60) + "b");',
    UNINTERRUPTIBLE,
  ])('times out alone: %s', async (code) => {
    const outcomes = await Promise.all([
      run('return 1;'),
      failure(code, {}, { timeoutMs: 150 }),
      run('return 3;'),
    ]);
    expect(outcomes).toEqual([1, { code: 'TIMEOUT', message: 'timed out after 150ms', transient: true }, 3]);
  });

  test('time in the queue does not count', async () => {
    const blockers = Array.from({ length: 4 }, () => failure('for (;;);', {}, { timeoutMs: 400 }));
    expect(await run('return 1;', {}, { timeoutMs: 300 })).toBe(1);
    await Promise.all(blockers);
  });

  test.each([
    'const all = []; for (;;) all.push(new Uint8Array(1 << 20));',
    'let list = null; for (;;) list = { list };',
    'return "x".repeat(2e8).length;',
    'return new ArrayBuffer(2e9).byteLength;',
  ])('runs out of memory: %s', async (code) => {
    expect(await failure(code)).toMatchObject({ code: 'LIMIT', message: expect.stringContaining('128 MiB') });
    expect(await run('return new Uint8Array(100 << 20).length >> 20;')).toBe(100);
  });

  test('a signal ends scripts that run and scripts that wait', async () => {
    const signal = AbortSignal.timeout(200);
    const calls = Array.from({ length: 8 }, () => run(UNINTERRUPTIBLE, {}, { signal }));
    for (const outcome of await Promise.allSettled(calls))
      expect(outcome).toEqual({ status: 'rejected', reason: signal.reason });
    expect(await run('return 1;')).toBe(1);
  });
});

test('a process waits for its scripts, and not for idle threads', () => {
  const program = `
    const { ScriptPool } = require(require('path').join(${JSON.stringify(NODE)}, '../pool'));
    new ScriptPool().run('return "done";', {}, { signal: new AbortController().signal }).then(console.log);`;
  expect(execFileSync(process.execPath, ['-e', program], { encoding: 'utf8', timeout: 60_000 })).toBe(
    'done\n',
  );
});

test('a script finds a column in any letter case, if only one can be meant', async () => {
  const item = { Email: 'a@example.com', ab: 1, AB: 2 };
  const code = 'const { email } = $item; return [email, $item.Ab, { ...$item }, $item, String($item)];';
  expect(await run(code, { item })).toEqual([item.Email, null, item, item, '[object Object]']);
});

test("a row that a script makes of its item keeps the item's order", async () => {
  const { parseJson, stringifyJson } = require('../../dist/platform/values/json');
  const row = await run('return { ...$item, sum: 3 };', {
    item: parseJson('{"name":"a","2024":1,"2023":2}'),
  });
  expect(stringifyJson(row)).toBe('{"name":"a","2024":1,"2023":2,"sum":3}');
});
