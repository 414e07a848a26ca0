import { compileTemplate } from '../../../src/language/expressions/template';
import type { ConsumerDefinition, NodeContext, StepDefinition } from '../../../src/nodes/define';
import { Environment } from '../../../src/nodes/environment';
import { Registry } from '../../../src/nodes/registry';
import { nodeContext } from '../../support/node-context';

const registry = new Registry();
const environment = new Environment({ root: '.' });

async function run(type: string, config: object) {
  const seen: Record<string, unknown> = {};
  const context: NodeContext = nodeContext(environment, {
    input: 'input',
    evaluate: (template) =>
      compileTemplate(template).evaluate({ get: () => null, secret: String, collect: context.collect }),
    takeBranch: (name) => (seen.branch = name),
    holdFor: (ms) => (seen.holdMs = ms),
    log: (...line) => (seen.line = line),
  });
  const node = registry.get(type) as StepDefinition;
  const result = await node.run(node.config.parse(config), context);
  return { result, ...seen };
}

const BROKEN = '{{ $item.of.null }}';

test.each([
  ['set', { value: null }, { result: null }],
  ['condition', { if: false }, { result: 'input', branch: 'false' }],
  ['log', { message: { a: 1 } }, { result: 'input', line: ['info', '{"a":1}'] }],
  ['wait', { duration: '1m30s' }, { result: 'input', holdMs: 90_000 }],
  ['switch', { branches: [{ name: 'a', if: true }], default: BROKEN }, { result: 'input', branch: 'a' }],
  ['switch', { branches: [{ name: 'a', if: { $logic: true }, then: null }] }, { result: null, branch: 'a' }],
  ['switch', { branches: [{ name: 'a', if: false }] }, { result: 'input', branch: 'default' }],
  ['switch', { branches: [], default: '{{ 1 + 1 }}' }, { result: 2, branch: 'default' }],
])('%s %j', async (type, config, expected) => {
  expect(await run(type, config)).toEqual(expected);
});

test('a switch evaluates only what leads to its result', async () => {
  const branches = [
    { name: 'a', if: '{{ 1 > 2 }}', then: BROKEN },
    { name: 'b', if: '{{ 2 > 1 }}', then: '{{ "b" }}' },
    { name: 'c', if: BROKEN },
  ];
  expect(await run('switch', { branches })).toEqual({ result: 'b', branch: 'b' });
});

test.each([
  [[{ name: 'a', if: '{{ 1 }}' }], /branch "a" must give true or false.*number/],
  [[{ name: 'a', if: 'true' }], /expected .*a template/],
  [[{ name: 'default', if: true }], /when no other holds/],
  [Array(2).fill({ name: 'a', if: true }), /the same name/],
])('a switch refuses the branches %j', async (branches, message) => {
  await expect(run('switch', { branches })).rejects.toThrow(message);
});

test('fail throws what it is given', async () => {
  await expect(run('fail', { message: 7 })).rejects.toMatchObject({
    code: 'FAILED',
    message: '7',
    transient: false,
  });
  const config = { message: 'busy', code: 'BUSY', transient: true };
  await expect(run('fail', config)).rejects.toMatchObject(config);
});

test('a wait whose duration is a template may be of any length', () => {
  expect([2, '{{ $item }}'].map((duration) => registry.get('wait')!.longestHoldMs!({ duration }))).toEqual([
    2000,
    Infinity,
  ]);
});

test('buildArray keeps the order of its rows, and an array as one element', async () => {
  async function* pages() {
    yield* [[{ value: 1 }, { value: [2] }], [{ value: null }]];
  }
  const { batch } = registry.get('buildArray') as ConsumerDefinition;
  expect(await batch.commit({ shared: {}, lineage: 'run', pages }, nodeContext(environment))).toEqual([
    1,
    [2],
    null,
  ]);
});
