import { Context } from '../../../src/formats/dataflow/context';
import { Recorder } from '../../../src/formats/dataflow/recorder';
import { parseSettings } from '../../../src/formats/dataflow/settings';
import { map, mark, run, task, workflow } from './driver';

const workflows = [
  workflow([mark('never')], { id: 'off', condition: false }),
  workflow([
    map('two', [
      { path: 'data.z', logic: 1 },
      { path: 'data.card', logic: '4111' },
    ]),
    mark('no', { condition: false }),
    task('gate', 'filter', { condition: false, on_reject: 'skip' }),
    task('check', 'validation', { rules: [{ logic: false, message: 'bad' }] }),
    map('empty', []),
  ]),
];
const traced = async (trace: unknown, more = {}) =>
  (await run(workflows, { trace, message: { payload: 'p', data: { zz: 0 } }, ...more })).trace;
const executed = ({ steps }) => steps.filter(({ result }) => result === 'executed');
const auditIds = (trace) =>
  executed(trace).map(({ message }) => message.audit_trail.map(({ task_id }) => task_id));

test('there is no trace unless it is asked for', async () => {
  expect(await traced(undefined)).toBeUndefined();
});

test('by default an executed step has its snapshot and timing, and a skipped one has nothing', async () => {
  const trace = await traced(true);
  const [off, two, no, gate, check, empty] = trace.steps;
  expect(Object.keys(trace)).toEqual(['steps']);
  expect([off, no]).toEqual([
    { workflow_id: 'off', task_id: null, result: 'skipped' },
    { workflow_id: 'w', task_id: 'no', result: 'skipped' },
  ]);
  expect(Object.keys(two)).toEqual([
    'workflow_id',
    'task_id',
    'result',
    'message',
    'mapping_contexts',
    'started_at',
    'duration_us',
  ]);
  expect(Math.abs(Date.parse(two.started_at) - Date.now())).toBeLessThan(60_000);
  expect(Number.isInteger(two.duration_us) && two.duration_us >= 0).toBe(true);
  expect(two.mapping_contexts.map(({ data }) => JSON.stringify(data))).toEqual([
    '{"zz":0}',
    '{"z":1,"zz":0}',
  ]);
  expect(two.message).toMatchObject({
    payload: 'p',
    errors: [],
    context: { metadata: { progress: { task_id: 'two' } } },
  });
  expect([gate.message.errors.length, check.message.errors.length, empty.mapping_contexts]).toEqual([
    0,
    1,
    undefined,
  ]);
});

test('changes are empty for a task that wrote nothing or when capture is off, and absent for a skipped one', async () => {
  const lengths = ({ steps }) => steps.map(({ changes }) => changes?.length);
  expect(lengths(await traced({ changes: true }))).toEqual([undefined, 2, undefined, 0, 0, 0]);
  expect(lengths(await traced({ changes: true }, { capture_changes: false }))).toEqual([
    undefined,
    0,
    undefined,
    0,
    0,
    0,
  ]);
});

test('the timings preset has changes and no snapshots', async () => {
  const [two] = executed(await traced('timings'));
  expect(Object.keys(two)).toEqual([
    'workflow_id',
    'task_id',
    'result',
    'started_at',
    'duration_us',
    'changes',
  ]);
});

test.each([
  [{}, {}, [['two'], ['two'], ['two', 'check'], ['two', 'check', 'empty']]],
  [{}, { audit: 1 }, [['two'], ['two'], ['check'], ['empty']]],
  [{ snapshot_audit_trail: 'own' }, {}, [['two'], [], ['check'], ['empty']]],
  [{ snapshot_audit_trail: 'none' }, {}, [[], [], [], []]],
])("a snapshot's audit trail under %j and %j", async (trace, more, expected) => {
  expect(auditIds(await traced(trace, more))).toEqual(expected);
});

test('redaction nulls what is there in snapshots and mapping contexts, and nothing else', async () => {
  const { trace, data } = await run(workflows, {
    trace: { changes: true, redact_paths: ['data.card', 'data.z', 'data.none.x'] },
  });
  const [two] = executed(trace);
  expect([two.message.context.data, two.mapping_contexts[1].data]).toEqual([
    { z: null, card: null },
    { z: null },
  ]);
  expect([data.card, two.changes[1].new_value, two.message.audit_trail[0].changes[1].new_value]).toEqual([
    '4111',
    '4111',
    '4111',
  ]);
});

test('the budget counts 8 bytes a node plus keys and strings, and the steps outlast it', async () => {
  const size = (value: any): number =>
    8 +
    (typeof value === 'string' ? value.length : 0) +
    Object.entries(typeof value === 'object' ? (value ?? {}) : {}).reduce(
      (sum, [key, member]) => sum + (Array.isArray(value) ? 0 : key.length) + size(member),
      0,
    );
  const whole = executed(await traced({ mapping_contexts: false }));
  const two = size(whole[0].message) + size(whole[1].message);
  const kept = async (max_snapshot_bytes: number) => {
    const trace = await traced({ mapping_contexts: false, max_snapshot_bytes });
    expect(trace.truncated).toBe(true);
    return executed(trace).map(
      ({ message, duration_us }) => (expect(duration_us).toBeDefined(), message !== undefined),
    );
  };
  expect(await kept(two)).toEqual([true, true, false, false]);
  expect(await kept(two - 1)).toEqual([true, false, false, false]);
});

test('a budget of 0 is no limit', async () => {
  const message = { data: { text: 'x'.repeat(2 ** 20) } };
  const kept = (trace: object) => {
    const { trace: options } = parseSettings({ trace });
    const recorder = new Recorder({ messageId: 'm', payload: null, audit: 'all', trace: options } as any, {
      audit: 0,
      errors: 0,
      spent: 0,
    });
    for (let step = 0; step < 70; step++)
      recorder.executed(
        { workflow_id: 'w', task_id: 't' },
        { ending: 'success' } as any,
        new Context(message),
      );
    return recorder.records.steps.filter(({ snapshot }) => snapshot).length;
  };
  expect([kept({}), kept({ max_snapshot_bytes: 0 })]).toEqual([63, 70]);
});

test('once the budget is exceeded, a snapshot that would fit is dropped too', async () => {
  const tasks = [
    map('big', [{ path: 'data.a', logic: 'x'.repeat(5000) }]),
    map('small', [{ path: 'data.a', logic: 1 }]),
  ];
  const { trace } = await run(workflow(tasks), {
    trace: { max_snapshot_bytes: 2000, snapshot_audit_trail: 'none' },
  });
  expect(trace.steps.map(({ message, mapping_contexts }) => message ?? mapping_contexts)).toEqual([
    undefined,
    undefined,
  ]);
});

test("an element's step shows the fold so far, and the call's own time", async () => {
  const for_each = {
    over: [40, 0],
    as: 'ms',
    max_concurrency: 2,
    collect: 'temp_data.out',
    into: 'data.all',
  };
  async function h(ctx) {
    await new Promise((done) => setTimeout(done, ctx.get('temp_data.ms')));
    ctx.set('temp_data.out', ctx.elementIndex);
  }
  const { trace } = await run(workflow([task('t', 'h', {}, { for_each })]), { handlers: { h }, trace: true });
  expect(trace.steps.map(({ message, element_index }) => [element_index, message.context.data.all])).toEqual([
    [0, [0, null]],
    [1, [0, 1]],
  ]);
  expect(trace.steps[0].duration_us).toBeGreaterThan(30_000);
});

test('a step without an audit entry has no changes, though its writes stay', async () => {
  const handlers = { quiet: (ctx) => (ctx.set('data.kept', 1), 'skip' as const) };
  const skipped = await run(workflow([task('t', 'quiet')]), { handlers, trace: { changes: true } });
  expect([skipped.data, skipped.trace.steps[0].changes]).toEqual([{ kept: 1 }, []]);
  for (const audit of ['none', 0]) {
    expect(executed(await traced({ changes: true }, { audit })).map(({ changes }) => changes)).toEqual([
      [],
      [],
      [],
      [],
    ]);
  }
});
