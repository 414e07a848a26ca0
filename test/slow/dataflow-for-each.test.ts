import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { codes, mark, range, run, task, withoutTimes, workflow } from '../unit/dataflow/driver';

function fanOut(items: unknown[], handler: any, { max_concurrency = 1, options = {}, ...more }: any = {}) {
  const for_each = {
    over: { var: 'data.items' },
    as: 'p',
    max_concurrency,
    collect: 'temp_data.out',
    into: 'data.all',
  };
  return run(workflow([task('t', 'h', {}, { for_each, ...more }), mark('after')]), {
    handlers: { h: handler },
    message: { data: { items }, temp_data: { out: 'stale', count: 0 } },
    ...options,
  });
}

/** Writes its index, and ends as its element says. */
async function obedient(ctx) {
  const { outcome, waitMs, silent, noted } = ctx.get('temp_data.p');
  if (waitMs) await sleep(waitMs);
  ctx.set('temp_data.count', ctx.get('temp_data.count') + 1);
  if (!silent) ctx.set('temp_data.out', ctx.get('temp_data.p_index'));
  if (noted) ctx.addError({ code: 'NOTED', message: `${ctx.elementIndex}` });
  if (outcome === 'throw') throw new Error('boom');
  return outcome;
}
const ending = (...outcomes: unknown[]) => outcomes.map((outcome) => ({ outcome }));

test('max_concurrency never changes the message or the trace', async () => {
  const element = fc.record({
    outcome: fc.oneof(
      { arbitrary: fc.constant('success'), weight: 3 },
      { arbitrary: fc.constantFrom('skip', 'halt', 'throw', { status: 404 }, { status: 503 }), weight: 2 },
    ),
    waitMs: fc.nat(3),
    silent: fc.boolean(),
    noted: fc.boolean(),
  });
  const policy = fc.record({ continue_on_error: fc.boolean(), halt_on: fc.constantFrom('never', 'failure') });
  const holds = fc.asyncProperty(
    fc.array(element, { maxLength: 10 }),
    policy,
    fc.integer({ min: 2, max: 12 }),
    async (items, more, many) => {
      const [one, several] = await Promise.all(
        [1, many].map((max_concurrency) =>
          fanOut(items, obedient, { ...more, max_concurrency, options: { trace: { changes: true } } }),
        ),
      );
      expect(withoutTimes([several.status, several.message, several.trace])).toEqual(
        withoutTimes([one.status, one.message, one.trace]),
      );
    },
  );
  await fc.assert(holds, { seed: 5, numRuns: 80 });
});

test('calls start in order, and at most max_concurrency are in flight', async () => {
  const started: number[] = [];
  let [inFlight, peak] = [0, 0];
  const handler = async (ctx) => {
    started.push(ctx.elementIndex);
    peak = Math.max(peak, ++inFlight);
    await sleep(5);
    inFlight--;
  };
  await fanOut(range(12), handler, { max_concurrency: 3 });
  expect([started, peak]).toEqual([range(12), 3]);
});

test('an element that failed, or wrote nothing at collect, leaves null', async () => {
  const items = [{}, { silent: true }, ...ending({ status: 404 }, 'throw', 'skip')];
  const { data, temp_data, audit } = await fanOut(items, obedient, { continue_on_error: true });
  expect([data.all, temp_data]).toEqual([[0, null, null, null, 4], { out: 4, count: 1 }]);
  expect(audit.map(({ status, element_index }) => [status, element_index])).toEqual([
    [200, 0],
    [200, 1],
    [404, 2],
    [500, 3],
    [200, undefined],
  ]);
  expect(audit[2].changes[1]).toEqual({ path: 'temp_data.out', old_value: 'stale', new_value: 2 });
});

test.each(['halt', 'throw', { status: 500 }])(
  'after %j no call starts, and those running finish but leave nothing',
  async (outcome) => {
    const finished: number[] = [];
    const handler = (ctx) => obedient(ctx).finally(() => finished.push(ctx.elementIndex));
    const items = [{ waitMs: 40 }, { outcome, waitMs: 10 }, { waitMs: 60, noted: true }, {}, {}];
    const result = await fanOut(items, handler, { max_concurrency: 3 });
    expect(finished.sort()).toEqual([0, 1, 2]);
    expect(result.data.all).toEqual([0, outcome === 'halt' ? 1 : null, null, null, null]);
    expect([codes(result).includes('NOTED'), result.data.after]).toEqual([false, undefined]);
  },
);

test('a halt stops new calls under continue_on_error too', async () => {
  const handler = jest.fn(obedient);
  await fanOut(ending('throw', 'halt', 'success'), handler, { continue_on_error: true });
  expect(handler).toHaveBeenCalledTimes(2);
});

test("an element's own errors come before the engine's, all stamped with its index", async () => {
  const { errors } = await fanOut([{}, { noted: true, outcome: 'throw' }], obedient);
  expect(errors.map(({ code, element_index, task_id }) => [code, element_index, task_id])).toEqual([
    ['NOTED', 1, undefined],
    ['TASK_ERROR', 1, 't'],
    ['WORKFLOW_ERROR', undefined, undefined],
  ]);
});

test.each([
  [{ halt_on: 'failure' }, ending({ status: 400 }, 'success'), [null, 1]],
  [{ terminal: true }, ending('success', 'skip'), [0, 1]],
  [{ terminal: true }, [], []],
])('%j applies once, after the whole fan-out', async (more, items, all) => {
  const { data } = await fanOut(items, obedient, more);
  expect([data.all, data.after]).toEqual([all, undefined]);
});

test('the bindings are left behind only where a handler writes under them', async () => {
  const { temp_data } = await fanOut([{ a: 1 }], (ctx) => ctx.set('temp_data.p.b', 2));
  expect(temp_data).toEqual({ out: 'stale', count: 0, p: { b: 2 } });
});

test('writes are replayed when changes are not captured', async () => {
  const { data, audit } = await fanOut([{}, {}], obedient, { options: { capture_changes: false } });
  expect([data.all, audit[0].changes]).toEqual([[0, 1], []]);
});

test('an element that looks like a template is data', async () => {
  const items = ['{{ $vars }}', { $logic: 1 }, { $fanfold: { value: 'x' } }, null];
  const { data } = await fanOut(items, (ctx) => ctx.set('temp_data.out', ctx.get('temp_data.p')));
  expect(data.all).toEqual(items);
});

test('20,000 elements are folded, with a trace that keeps to its budget', async () => {
  const items = range(20_000).map((n) => ({ n }));
  const double = (ctx) => ctx.set('temp_data.out', ctx.get('temp_data.p.n') * 2);
  const options = { trace: { max_snapshot_bytes: 2_000_000 } };
  const { data, audit, trace } = await fanOut(items, double, { max_concurrency: 64, options });
  expect(data.all).toEqual(items.map(({ n }) => n * 2));
  expect([audit.length, trace.steps.length, trace.truncated]).toEqual([20_001, 20_001, true]);
});
