import { codes, map, mark, range, run, task, withoutTimes, workflow } from './driver';

const note = (id: string, logic: unknown, more = {}) =>
  map(id, [{ path: 'data.seen', logic, mode: 'append' }], more);
const named = (id: string, more = {}) => workflow([note('t', id)], { id, ...more });
const counter = { var: 'temp_data.i' };
const stepsOf = ({ trace }) =>
  trace.steps.map(({ task_id, result, loop_counter }) => [task_id, result, loop_counter]);

describe('routing', () => {
  const workflows = [
    named('late', { priority: 1, channel: 'orders' }),
    named('paused', { channel: 'orders', status: 'paused' }),
    named('low', { rollout: { bucket_start: 0, bucket_end: 10 } }),
    named('high', { rollout: { bucket_start: 10, bucket_end: 100 } }),
  ];

  test.each([
    [{}, ['paused', 'low', 'high', 'late']],
    [{ channel: 'orders' }, ['late']],
    [{ channel: 'default', routing_bucket: 0 }, ['low']],
    [{ channel: 'default', routing_bucket: 10 }, ['high']],
    [{ channel: 'default', routing_bucket: 250 }, ['high']],
  ])('%j runs %j', async (settings: any, seen) => {
    const { data, metadata } = await run(workflows, settings);
    expect([data.seen, metadata.channel]).toEqual([seen, settings.channel]);
  });
});

test('the message has the form of dataflow-rs', async () => {
  const { message, callouts } = await run(workflow([mark('a'), mark('b')]), {
    message: { payload: 1, metadata: { from: 'x' } },
  });
  expect(Object.keys(message)).toEqual(['id', 'payload', 'context', 'audit_trail', 'errors']);
  expect(message.id).toMatch(/^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
  expect(Object.keys(message.audit_trail[0])).toEqual([
    'workflow_id',
    'task_id',
    'timestamp',
    'changes',
    'status',
  ]);
  expect(message.context.metadata).toEqual({
    from: 'x',
    processed_at: message.audit_trail[1].timestamp,
    engine_version: '3.15.0',
    progress: { workflow_id: 'w', task_id: 'b', status_code: 200 },
  });
  expect(callouts).toBe(0);
});

test.each([
  [
    { audit: 2 },
    [
      ['b', 1],
      ['c', 1],
    ],
  ],
  [{ audit: 'none' }, []],
  [
    { capture_changes: false },
    [
      ['a', 0],
      ['b', 0],
      ['c', 0],
    ],
  ],
])('%j changes the audit trail and nothing else', async (settings, entries) => {
  const { audit, data, metadata } = await run(workflow([mark('a'), mark('b'), mark('c')]), settings);
  expect(audit.map(({ task_id, changes }) => [task_id, changes.length])).toEqual(entries);
  expect([data, metadata.progress.task_id]).toEqual([{ a: true, b: true, c: true }, 'c']);
});

test('a skipped group skips each of its tasks, and a terminal one that was entered always halts', async () => {
  const result = await run(
    workflow([
      {
        id: 'off',
        condition: false,
        terminal: true,
        tasks: [mark('a'), { id: 'inner', tasks: [mark('b')] }],
      },
      { id: 'on', terminal: true, tasks: [mark('c', { condition: false })] },
      mark('never'),
    ]),
    { trace: true },
  );
  expect(stepsOf(result)).toEqual(['a', 'b', 'c'].map((id) => [id, 'skipped', undefined]));
});

describe('loop', () => {
  test('counts from init by increment, whatever its tasks write', async () => {
    const tasks = [note('t', counter), map('cheat', [{ path: 'temp_data.i', logic: 100 }])];
    const { data, temp_data } = await run(
      workflow(tasks, { loop: { counter: 'i', init: -2, increment: 3, max: 5 } }),
    );
    expect([data.seen, temp_data.i]).toEqual([[-2, 1, 4], 7]);
  });

  test('indexes over by the counter, and resets scratch', async () => {
    const tasks = [
      note('t', [{ var: 'temp_data.x' }, { var: 'temp_data.s' }]),
      map('dirty', [{ path: 'temp_data.s.a', logic: 1 }]),
    ];
    const loop = { over: ['a', 'b', 'c', 'd'], as: 'x', scratch: 's', init: 1, increment: 2, max: 99 };
    const { data, temp_data } = await run(workflow(tasks, { loop }));
    expect([data.seen, temp_data]).toEqual([
      [
        ['b', {}],
        ['d', {}],
      ],
      { x: 'd', s: { a: 1 } },
    ]);
  });

  test('only a first condition that fails gives a skipped workflow', async () => {
    const below = (limit: number) =>
      run(workflow([mark('t')], { condition: { '<': [counter, limit] }, loop: { counter: 'i', max: 9 } }), {
        trace: true,
      });
    expect(stepsOf(await below(1))).toEqual([['t', 'executed', 0]]);
    const never = await below(0);
    expect([stepsOf(never), never.temp_data]).toEqual([[[null, 'skipped', undefined]], { i: 0 }]);
  });

  test.each([
    [{ over: { var: 'data.none' } }, ['WORKFLOW_ERROR']],
    [
      { setup: [task('s', 'publish_json', { source: 'x', target: 'y' })] },
      ['VALIDATION_ERROR', 'WORKFLOW_ERROR'],
    ],
    [{ setup: [task('s', 'filter', { condition: false })] }, []],
  ])('has no sweeps after %j', async (loop, errors) => {
    const result = await run([
      named('first', { continue_on_error: true, loop: { max: 3, ...loop } }),
      named('next'),
    ]);
    expect([result.data.seen, codes(result)]).toEqual([['next'], errors]);
  });
});

describe('a handler', () => {
  const calling = (handler: any, more = {}, options = {}) =>
    run(workflow([task('t', 'h', { n: { var: 'data.n' } }, more), mark('after')]), {
      handlers: { h: handler },
      ...options,
    });

  test('gets its input as written, writes nulls, and adds errors without ids', async () => {
    const result = await calling(
      ({ set, evaluate, addError }, input) => {
        set('data', { input, value: evaluate(input.n), when: new Date(0) });
        set('data.nothing', undefined);
        addError({ code: 'NOTED', message: 'just so' });
      },
      {},
      { message: { data: { n: 4 } } },
    );
    expect(result.data).toEqual({
      input: { n: { var: 'data.n' } },
      value: 4,
      when: '1970-01-01T00:00:00.000Z',
      nothing: null,
      after: true,
    });
    expect(withoutTimes(result.errors)).toEqual([{ code: 'NOTED', message: 'just so', path: null }]);
    expect([result.status, result.audit[0].status]).toEqual(['completed_with_errors', 200]);
  });

  test('can read the payload, but not change it', async () => {
    const handler = (ctx) => ctx.set('data.last', ctx.payload.pop());
    const { data, message } = await calling(handler, {}, { message: { payload: [1, 2] } });
    expect([data.last, message.payload]).toEqual([2, [1, 2]]);
  });

  test('changes the message only through set', async () => {
    const { data, audit } = await calling(
      (ctx) => {
        const list = ctx.get('data.list');
        list.push(2);
        ctx.set('data.copy', list);
        list.push(3);
        ctx.evaluate({ var: 'data' }).list = null;
      },
      {},
      { message: { data: { list: [1] } } },
    );
    expect([data.list, data.copy, audit[0].changes[0].new_value]).toEqual([[1], [1, 2], [1, 2]]);
  });

  test.each<[unknown, object]>([
    [new Error('boom'), { code: 'TASK_ERROR', message: 'Task t error: Task error: boom' }],
    ['text', { code: 'TASK_ERROR', message: 'Task t error: Task error: text' }],
    [
      { code: 'HTTP_ERROR', status: 502, message: 'down' },
      { code: 'HTTP_ERROR', message: 'Task t error: HTTP error: 502 - down' },
    ],
    [
      { code: 'MINE', message: 'no', detail: 'why', transient: true },
      { code: 'MINE', message: 'Task t error: no', detail: 'why' },
    ],
  ])('that throws %p is called once, and fails the run', async (thrown, record) => {
    const handler = jest.fn(() => Promise.reject(thrown));
    const { status, errors, data } = await calling(handler);
    expect([status, data, handler.mock.calls.length]).toEqual(['failed', {}, 1]);
    expect(errors).toMatchObject([{ ...record, workflow_id: 'w', task_id: 't' }, { code: 'WORKFLOW_ERROR' }]);
  });

  test.each(['done', 200, { status: '200' }, { total: 1 }])(
    'that returns %j is told what it may return',
    async (outcome) => {
      expect((await calling(() => outcome)).error).toMatch(/must return 'success'/);
    },
  );

  test.each([
    [{ status: 299 }, {}, true],
    [{ status: 404 }, { halt_on: 'failure' }, undefined],
    [{ status: 500 }, { halt_on: 'failure', continue_on_error: true }, undefined],
    ['skip', { terminal: true }, true],
  ])('that returns %j under %j: the next task runs is %p', async (outcome, more, after) => {
    const { data, status } = await calling(() => outcome, more);
    expect([data.after, status === 'failed']).toEqual([after, false]);
  });

  test('cannot leak a secret that it has read', async () => {
    const leak = (ctx) => {
      const key = ctx.evaluate({ secret: 'KEY' });
      ctx.set('data.key', { [key]: `is ${key}` });
      ctx.addError({ code: 'X', message: key });
      throw new Error(key);
    };
    const { data, stored } = await calling(leak, {}, { secrets: { KEY: 'open-sesame' } });
    expect(data.key).toEqual({ '***': 'is ***' });
    expect(stored()).not.toContain('open-sesame');
  });

  test('may write more than one node may give', async () => {
    const { data } = await calling(
      (ctx) =>
        ctx.set(
          'data.rows',
          range(20).map(() => 'x'.repeat(2 ** 20)),
        ),
      {},
      { audit: 'none' },
    );
    expect(data.rows).toHaveLength(20);
  });
});

describe('the saved state', () => {
  const sweeps = (max: number, options = {}) =>
    run(
      workflow([task('t', 'h'), map('drop', [{ path: 'data.list.0', unset: true }])], {
        loop: { max, over: { var: 'data.list' }, as: 'x' },
      }),
      {
        handlers: {
          h: (ctx) => ctx.set(`data.out.${ctx.loopCounter}`, [ctx.get('temp_data.x'), ctx.idempotencyKey]),
        },
        message: {
          data: { list: range(300), $fanfold: { value: 'no reference' }, padding: 'x'.repeat(200_000) },
        },
        ...options,
      },
    );

  test('is all that a new worker needs', async () => {
    const trace = { changes: true, max_snapshot_bytes: 1_000_000 };
    const [steady, forgetful] = [await sweeps(110, { trace }), await sweeps(110, { trace, forgetful: true })];
    expect(withoutTimes([forgetful.message, forgetful.trace])).toEqual(
      withoutTimes([steady.message, steady.trace]),
    );
    expect(steady.data.out.map(([x]) => x)).toEqual(range(110));
    expect(new Set(steady.data.out.map(([, key]) => key)).size).toBe(110);
  });

  test('does not hold the context or the audit trail again for each call', async () => {
    const { storedBytes } = await sweeps(300, { trace: 'timings' });
    expect(storedBytes / 300).toBeLessThan(10_000);
  });
});
