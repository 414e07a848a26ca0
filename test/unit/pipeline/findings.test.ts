import { z } from 'zod';
import { defineNode } from '../../../src/nodes/define';
import { Registry } from '../../../src/nodes/registry';
import { compile } from '../../../src/language/pipeline';
import { call, close, compileNodes, findingsOf, loop, node, open, read, set, transaction } from './documents';

const A = set('A');
const SECRET = '{{ $secret.KEY }}';
const insert = (config) =>
  node('Insert', 'bulkInsert', { url: 'sqlite:a.db', table: 't', row: { n: 1 }, ...config });
const nest = (depth) => (depth ? [loop(`L${depth}`, nest(depth - 1))] : [A]);
const check = (_, nodes, ...expected) =>
  expect(findingsOf(nodes)).toEqual(expected.map((each) => expect.stringMatching(each)));
const cases = (rows) => rows.forEach((row) => test(row[0], () => check(...(row as [string, any]))));

describe('shape', () =>
  cases([
    ['no nodes', [], /at least one node/],
    ['a node that is not an object', [A, 'B'], /A node is an object/],
    ['a mistyped required key, once', [node('A', 'set', { valeu: 1 })], /"valeu".*Did you mean "value"/],
    ['a mistyped node key', [set('A', 1, { aftr: [] })], /Did you mean "after"/],
    [
      'a deep key',
      [set('A', 1, { settings: { retry: { maxAttemps: 1 } } })],
      /in settings.retry.*"maxAttempts"/,
    ],
    [
      'a key in a union',
      [loop('L', [A], { sourceArray: {}, iterate: { by: 'keys', onli: [] } })],
      /Did you mean "only"/,
    ],
    ['a key in an edge', [A, set('B', 1, { after: [{ node: 'A', brunch: 'x' }] })], /Did you mean "branch"/],
    ['a mistyped choice', [loop('L', [A], { errorMode: 'contniue' })], /one of .*Did you mean "continue"/],
    ['a mistyped discriminator', [loop('L', [A], { iterate: { by: 'group' } })], /Did you mean "groups"/],
    ['a wrong type', [loop('L', [A], { concurrency: '4' })], /expected a number or auto, found "4"/],
    ['a bound', [loop('L', [A], { concurrency: 513 })], /concurrency.*512/],
    ['a templated policy', [loop('L', [A], { errorMode: '{{ 2 }}' })], /cannot be a template/],
    [
      'templates in a source',
      [loop('L', [A], { range: [0, '{{ 2 }}'], iterate: { $logic: null }, wrap: '{{ true }}' })],
    ],
    ['a literal beside a template', [loop('L', [A], { range: [-1, '{{ 2 }}'] })], /config.range\[0\]/],
    [
      'a bad duration',
      [set('A', 1, { settings: { timeout: '5 min' } })],
      /settings.timeout: expected seconds/,
    ],
    ['a when that is text', [set('A', 1, { when: '$vars.on' })], /expected a condition/],
    ['a body on a step', [set('A', 1, { body: [set('B')] })], /Only forEach and transaction/],
    ['an empty body', [loop('L', [])], /at least one node/],
    ['a when on an End', [open('L'), A, close('E', { when: true })], /belongs on the For-Each/],
    ['a blank source', [loop('L', [A], { sourceArray: ' ' })], /^INVALID L: .*empty/],
    ['a source with no items', [loop('L', [A], { sourceArray: [] })]],
    ["the designer's keys", [set('A', 1, { position: { x: 1, y: 2 }, description: 'Text' })]],
    ['too many nodes', Array.from({ length: 1001 }, (_, n) => set(`N${n}`)), /limit is 1,000/],
  ]));

describe('names', () =>
  cases([
    ['a duplicate', [A, loop('L', [A])], /Duplicate name "A"/],
    ['a duplicate loop, once', [loop('L', [A]), loop('L', [set('B')])], /Duplicate name "L"/],
    ["a generated End's", [loop('L', [A]), set('End L')], /its own End/],
    ...['__proto__', 'constructor', '_loop', '$fanfoldX'].map((name) => [name, [set(name)], /reserved/]),
    ...['index', 'secret', '1st', 'a-b', 'x'.repeat(31)].map((itemName) => [
      `itemName ${itemName}`,
      [loop('L', [A], { itemName })],
      /^INVALID L: config.itemName/,
    ]),
    [
      "an outer loop's",
      [loop('L', [loop('M', [A], { indexName: 'oIndex' })], { itemName: 'o' })],
      /outer loop "L"/,
    ],
    ['one for item and index', [loop('L', [A], { itemName: 'o', indexName: 'o' })], /itemName too/],
  ]));

describe('edges', () =>
  cases([
    ['an unknown node', [set('First'), set('B', read('First'), { after: 'Frist' })], /Did you mean "First"/],
    ['a cycle', [set('A', 1, { after: 'C' }), set('B'), set('C')], /^INVALID A: .*"A" → "C" → "B" → "A"/],
    ['a node after itself', [set('A', 1, { after: 'A' })], /cycle/],
    ['a cycle through a body', [loop('L', [set('A', 1, { after: 'B' })]), set('B')], /cycle/],
    ['a body node after its End', [loop('L', [set('A', 1, { after: 'End L' })])], /cycle/],
    ['into a written body', [loop('L', [A]), set('B', 1, { after: 'A' })], /Wait for "End L"/],
    [
      'a branch of a plain node',
      [A, set('B', 1, { after: { node: 'A', branch: 'true' } })],
      /does not route/,
    ],
    [
      'a branch into a body',
      [
        node('If', 'condition', { if: true }),
        loop('L', [set('A', 1, { after: { node: 'If', branch: false } })]),
      ],
      /Put this "after" on "L"/,
    ],
  ]));

describe('loops', () =>
  cases([
    ['no End, once', [open('L'), set('A', '{{ $item }}')], /^UNPAIRED_LOOP L/],
    ['no For-Each', [A, close('E')], /^UNPAIRED_LOOP E/],
    ['one End for two', [open('Outer'), open('Inner'), A, close('E')], /^UNPAIRED_LOOP Outer/],
    ['an End after a body', [loop('L', [A]), close('E')], /^UNPAIRED_LOOP E/],
    [
      'different ids',
      [open('L', { loopId: 'a' }), A, close('E', { config: { loopId: 'b' } })],
      /^UNPAIRED_LOOP L/,
      /^UNPAIRED_LOOP E/,
    ],
    [
      'loops that cross',
      [open('L', { loopId: 'l' }), open('M', { loopId: 'm' })].concat(
        ['l', 'm'].map((loopId) => close(`End ${loopId}`, { config: { loopId } })),
      ),
      /^UNPAIRED_LOOP L/,
      /^UNPAIRED_LOOP End l/,
    ],
    ['ten levels', nest(10)],
    ['twelve levels, once', nest(12), /^NESTING_TOO_DEEP L2/],
    [
      'a blocking node',
      [loop('L', [node('B', 'transform.buffer', { value: 1, maxCount: 2, waitForFlush: true })])],
      /^BLOCKING_NODE_IN_LOOP B/,
    ],
  ]));

describe('transactions', () =>
  cases([
    ['no url outside', [node('Q', 'sql', { query: 'select 1' })], /required outside/],
    ['a url inside', [transaction('T', [insert({})])], /must be left out/],
    ['a wait inside', [transaction('T', [loop('L', [node('W', 'wait', { duration: 1 })])])], /^INVALID W/],
    [
      'a move inside',
      [transaction('T', [loop('L', [node('M', 'moveFile', { from: 'a', to: 'b' })])])],
      /^INVALID M/,
    ],
    ['one inside another', [transaction('T', [transaction('U', [A])])], /^INVALID U/],
    ['no body', [node('T', 'transaction', { url: 'sqlite:a.db' })], /body is required/],
  ]));

describe('expressions', () =>
  cases([
    ['bad syntax', [set('A', { deep: ['{{ 1 + }}'] })], /^BAD_EXPRESSION A: config.value.deep\[0\]/],
    ['$item after the loop', [loop('L', [A]), set('B', '{{ $item }}')], /out of scope/],
    ["$item in the loop's own source", [loop('L', [A], { sourceArray: '{{ $item }}' })], /out of scope/],
    [
      'a named variable after its loop',
      [loop('L', [A], { itemName: 'o' }), set('B', '{{ o }}')],
      /body of "L"/,
    ],
    [
      'outer names in an inner loop',
      [loop('L', [loop('M', [set('A', '{{ [o, $oIndex, key] }}')])], { itemName: 'o' })],
    ],
    ['a bare global', [set('A', '{{ vars.x }}')], /Write \$vars/],
    ['a later node', [set('A', read('B')), set('B')], /not upstream/],
    ['a parallel node', [A, set('B', read('A'), { after: [] })], /not upstream/],
    ["a loop's own End", [loop('L', [set('A', read('End L'))])], /not upstream/],
    ['a For-Each', [loop('L', [A]), set('B', read('L'))], /\$node\["End L"\]/],
    ['unknown names in $logic', [set('A', { $logic: { var: 'nothing.here' } })]],
    ['names in a script', [node('A', 'javascript', { code: 'return [$node["Nowhere"], $item, "{{"]' })]],
    [
      '$response in paginate',
      [call('A', { paginate: { items: '{{ $response.body }}', next: '{{ null }}' } })],
    ],
    ['$secret in a call', [call('A', { headers: { key: SECRET } }), loop('L', [insert({ url: SECRET })])]],
    ['$secret in a plain node', [set('A', SECRET)], /nodes that call out/],
    ['$secret in $logic', [set('A', { $logic: { var: 'secret.KEY' } })], /nodes that call out/],
    ['$secret in a when', [{ ...call('A'), when: '{{ $secret.KEY == "" }}' }], /in a condition/],
    ['$secret in a source', [loop('L', [A], { sourceArray: SECRET })], /nodes that call out/],
    ['$secret in a staged row', [loop('L', [insert({ row: { n: SECRET } })])], /stored for each item/],
  ]));

test('only a warning leaves a pipeline enabled', () => {
  const orphaned = compileNodes([open('L'), set('Orphan'), set('A', 1, { after: 'L' }), close('E')]);
  expect(orphaned).toMatchObject({ enabled: true, findings: [{ severity: 'warning', node: 'Orphan' }] });
  expect(compileNodes(nest(11))).toEqual({
    enabled: false,
    findings: [expect.objectContaining({ severity: 'disables' })],
  });
});

test("unknown keys are found in a plugin's schema that would only drop them", () => {
  const config = z.object({ list: z.array(z.object({ size: z.number().optional() })).optional() });
  const registry = new Registry([defineNode({ type: 'own', description: 'Own', config, run: () => 1 })]);
  const { findings } = compile({ name: 'p', nodes: [node('A', 'own', { list: [{ siez: 1 }] })] }, registry);
  expect(findings).toMatchObject([{ message: 'Unknown key "siez" in config.list[0]. Did you mean "size"?' }]);
});
