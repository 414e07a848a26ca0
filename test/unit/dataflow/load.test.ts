import { compileDataflow, isDataflow, parseSettings, readConnectors } from '../../../src/formats/dataflow';
import { map, mark, task, workflow } from './driver';

const findingsOf = (document: any) =>
  compileDataflow(document, { handlers: ['call'], hasSecret: (name) => name === 'KEY' }).findings;
const one = (step: unknown) => workflow([step]);
const looping = (loop: object) => workflow([mark('t')], { loop: { max: 3, ...loop } });
const fanning = (fields: object) =>
  one(task('t', 'call', {}, { for_each: { over: [1], as: 'p', ...fields } }));
const mapping = (fields: object) => one(map('t', [fields]));
const http = (fields: object) => one(task('t', 'http_call', { connector: 'c', ...fields }));
const nested = (depth: number): any => (depth ? { id: `g${depth}`, tasks: [nested(depth - 1)] } : mark('t'));
const secret = { secret: 'KEY' };

test.each<[string, unknown, RegExp]>([
  ['INVALID_WORKFLOW', [], /no workflows/],
  ['INVALID_WORKFLOW', [one(mark('t')), 5], /^\[1\]: expected object/],
  ['INVALID_WORKFLOW', workflow([]), /^tasks: /],
  ['INVALID_WORKFLOW', workflow([mark('t')], { name: '' }), /^name: /],
  ['INVALID_WORKFLOW', workflow([mark('t')], { priority: -1 }), /^priority: /],
  ['INVALID_WORKFLOW', workflow([mark('t')], { priority: 2 ** 32 }), /^priority: /],
  ['INVALID_WORKFLOW', workflow([mark('t')], { status: 'on' }), /^status: /],
  [
    'INVALID_WORKFLOW',
    workflow([mark('t')], { rollout: { bucket_start: 0, bucket_end: 101 } }),
    /bucket_end/,
  ],
  [
    'INVALID_TASK',
    one({ id: 't', function: { name: 'call', input: {} } }),
    /^tasks\[0\].name: it is required/,
  ],
  ['INVALID_TASK', one({ id: 't', name: 't', function: { name: 'call' } }), /function.input: it is required/],
  ['INVALID_TASK', one(mark('t', { halt_on: 'always' })), /halt_on/],
  ['INVALID_TASK', one(null), /expected object/],
  ['DUPLICATE_STEP_ID', workflow([mark('t'), { id: 't', tasks: [mark('u')] }]), /"t"/],
  ['DUPLICATE_STEP_ID', looping({ setup: [mark('t')] }), /"t"/],
  ['INVALID_GROUP', one({ id: 'g', tasks: [] }), /at least one/],
  ['INVALID_GROUP', one({ id: 'g', tasks: [mark('t')], halt_on: 'failure' }), /halt_on/],
  ['GROUP_TOO_DEEP', one(nested(9)), /8 deep/],
  ['FUNCTION_NOT_FOUND', one(task('t', 'parse_jsn')), /Did you mean "parse_json"/],
  ['FUNCTION_NOT_FOUND', one(task('t', 'constructor')), /no function "constructor"/],
  ['INVALID_LOOP', looping({ max: undefined }), /max: it is required/],
  ['INVALID_LOOP', looping({ init: 3 }), /loop.max/],
  ['INVALID_LOOP', looping({ increment: 0 }), /increment/],
  ['INVALID_LOOP', looping({ counter: '' }), /counter/],
  ['INVALID_LOOP', looping({ scratch: 'a..b' }), /scratch/],
  ['INVALID_LOOP', looping({ as: 'x' }), /needs "over"/],
  ['INVALID_LOOP', looping({ over: 'data.items' }), /over/],
  ['INVALID_LOOP', looping({ over: null }), /over/],
  ['INVALID_LOOP', looping({ over: [1], init: -1 }), /negative/],
  ['INVALID_LOOP', looping({ counter: 'a', scratch: 'a.b' }), /overlaps/],
  ['INVALID_FOR_EACH', one({ id: 'g', tasks: [mark('t')], for_each: { over: [], as: 'p' } }), /group/],
  [
    'INVALID_FOR_EACH',
    one(task('t', 'log', { message: '' }, { for_each: { over: [], as: 'p' } })),
    /built in/,
  ],
  ...[undefined, null, 'a', 1, true].map((over): any => [
    'INVALID_FOR_EACH',
    fanning({ over }),
    /for_each.over/,
  ]),
  ...[undefined, '', 'a.', '.a'].map((as): any => ['INVALID_FOR_EACH', fanning({ as }), /for_each.as/]),
  ['INVALID_FOR_EACH', fanning({ max_concurrency: 0 }), /max_concurrency/],
  ['INVALID_FOR_EACH', fanning({ collect: 'data.a' }), /needs "into"/],
  ['INVALID_FOR_EACH', fanning({ into: 'data.a' }), /needs "collect"/],
  ['INVALID_FOR_EACH', fanning({ collect: 'temp_data.a', into: 'data' }), /below/],
  ['INVALID_FOR_EACH', fanning({ collect: 'payload.a', into: 'data.b' }), /below/],
  ['INVALID_FOR_EACH', fanning({ collect: 'temp_data.p.out', into: 'data.b' }), /overlaps temp_data.p,/],
  [
    'INVALID_FOR_EACH',
    fanning({ collect: 'data.a', into: 'temp_data.p_index' }),
    /overlaps temp_data.p_index/,
  ],
  ['INVALID_FOR_EACH', fanning({ collect: 'data.a.b', into: 'data.a' }), /overlaps "collect"/],
  ['INVALID_INPUT', one(task('t', 'map')), /mappings: it is required/],
  ['INVALID_INPUT', mapping({ path: 'data.a' }), /either/],
  ['INVALID_INPUT', mapping({ path: 'data.a', logic: null, unset: true }), /not both/],
  ['INVALID_INPUT', mapping({ path: 'data.a', unset: true, on_null: 'skip' }), /"on_null" needs/],
  ['INVALID_INPUT', mapping({ path: 'data.a', unset: true, mode: 'append' }), /"mode" needs/],
  ['INVALID_INPUT', mapping({ path: 'data', unset: true }), /cannot be removed/],
  ['INVALID_INPUT', mapping({ path: 'metadata', logic: 1, on_null: 'unset' }), /cannot be removed/],
  ['INVALID_INPUT', mapping({ path: 'temp_data', logic: 1, mode: 'extend' }), /no array/],
  ['INVALID_INPUT', one(task('t', 'validate', { rules: [{ logic: true }] })), /message: it is required/],
  ['INVALID_INPUT', http({ header: {} }), /no field "header". Did you mean "headers"/],
  ['INVALID_INPUT', http({ method: 'get' }), /method/],
  ['INVALID_INPUT', http({ output: 'data.a', response_path: 'data.a' }), /only one/],
  ['INVALID_INPUT', one(task('t', 'enrich', { connector: 'c' })), /merge_path: it is required/],
  [
    'INVALID_INPUT',
    one(task('t', 'publish_kafka', { connector: 'c', topic: 't', key: 1, key_logic: 1 })),
    /only one/,
  ],
  [
    'INVALID_EXPRESSION',
    mapping({ path: 'data.a', logic: { a: 1, $a: 2 } }),
    /mappings\[0\].logic: .*both give/,
  ],
  ['UNKNOWN_SECRET', one(mark('t', { condition: { secret: 'OTHER' } })), /FANFOLD_SECRET_OTHER/],
  ['UNKNOWN_SECRET', http({ headers: { tasks: { secret: 'OTHER' } } }), /headers.tasks/],
  ['SECRET_RECORDED', mapping({ path: 'data.a', logic: { cat: ['a', secret] } }), /logic/],
  ['SECRET_RECORDED', one(task('t', 'log', { message: 'a', fields: { key: secret } })), /fields.key/],
  ['SECRET_RECORDED', one(task('t', 'parse_json', { source: secret, target: 'a' })), /source/],
  ['SECRET_RECORDED', fanning({ over: [secret] }), /over/],
  ['SECRET_RECORDED', looping({ over: [secret] }), /over/],
])('%s: case %#', (code, document, message) => {
  const saved = JSON.parse(JSON.stringify(document));
  expect(findingsOf(saved)).toMatchObject([
    { code, severity: 'error', message: expect.stringMatching(message) },
  ]);
});

test.each([
  workflow([mark('t', { extra: 1, description: null, for_each: null })], {
    loop: null,
    rollout: null,
    version: 'x',
    extra: 1,
  }),
  one(nested(8)),
  mapping({ path: 'data.a', logic: null, unset: false, extra: 1 }),
  fanning({ as: 'a.b', collect: 'temp_data.a.c', into: 'metadata.all' }),
  looping({ init: -2, counter: 'a', scratch: 'ab' }),
  http({ headers: { authorization: secret }, body: secret }),
  one(task('t', 'call', { $a: 1, a: { secret: 'not evaluated' } })),
])('is accepted: case %#', (document) => {
  expect(findingsOf(document)).toEqual([]);
});

test('findings come together, each with its place in the text', () => {
  const text = JSON.stringify(
    [workflow([{ id: 'a' }]), mapping({ path: 'data.a', logic: { $text: 1 } })],
    null,
    1,
  );
  const { findings, program } = compileDataflow(text);
  const lineOf = (part: string) => text.split('\n').findIndex((line) => line.includes(part)) + 1;
  expect(program).toBeUndefined();
  expect(findings.map(({ code, severity, node }) => [code, severity, node])).toEqual([
    ['INVALID_TASK', 'error', 'a'],
    ['INVALID_TASK', 'error', 'a'],
    ['DUPLICATE_WORKFLOW_ID', 'warning', 'w'],
    ['ESCAPED_KEY', 'warning', 't'],
  ]);
  expect(findings[3].line).toBe(lineOf('"logic"'));
});

test('a pipeline is not taken for dataflow workflows', () => {
  expect([[], { tasks: [] }, { nodes: [] }, null].map(isDataflow)).toEqual([true, true, false, false]);
});

test('settings and connectors that would be lost are refused', async () => {
  expect(() => parseSettings({ message: { paylod: 1 } })).toThrow(
    'message: there is no field "paylod". Did you mean "payload"?',
  );
  expect(() => parseSettings({ message: { data: [] } })).toThrow('message.data: expected an object');
  expect(() => parseSettings({ trace: { snapshot: false } })).toThrow('Did you mean "snapshots"?');
  await expect(readConnectors({ crm: { base_url: 'crm.test' } })).rejects.toThrow(/"crm".*base_url.*http:/);
  await expect(readConnectors({ bus: { brokers: ['host'] } })).rejects.toThrow(/"bus".*host:port/);
});
