import fc from 'fast-check';
import { readJournal } from '../../../src/engine/log/journal';
import { changesNothing } from '../../../src/nodes/sql/reading';
import { all, constant, each, range, step } from '../../support/pipelines';
import { scratchStore } from '../../support/store';
import { FAULTS, call, world } from '../../support/world';

const { store } = scratchStore();
const itemRetryConfig = { maxAttempts: 2, initialDelayMs: 0 };
const MODES = {
  plain: { errorMode: 'continue' },
  policy: { errorMode: 'continueWithRetry', itemRetryConfig },
};
const pipeline = (items: unknown[], config: object, body: object[]) => ({
  name: 'steps',
  nodes: [each(items, config, body)],
});
const ids = (...list: unknown[]) => list.map((id) => ({ id }));
const count = (labels: string[], label: string) => labels.filter((other) => other === label).length;
const failingOnce = (faults: Record<string, string>) => (label: string) => {
  const fault = faults[label];
  delete faults[label];
  return fault;
};

const REFUSALS = ['rejected', 'busy', 'unreachable'];
const NO_ANSWERS = ['reset', 'timeout', 'gateway', 'unreadable', 'crash', 'crashBefore'];

describe.each(['read', 'overwrite', 'write'])('a call of the kind %s', (kind) => {
  describe.each(['plain', 'policy'] as const)('in a %s loop', (mode) => {
    test.each([...REFUSALS, ...NO_ANSWERS])('that meets %s, and then a retry', async (fault) => {
      const { api, chain } = world(store, failingOnce({ 'Call a': fault }));
      const first = await chain.start(pipeline(ids('a'), MODES[mode], [call('Before'), call('Call', kind)]));
      const isInDoubt = kind === 'write' && NO_ANSWERS.includes(fault);
      const isUnknown = isInDoubt && (mode === 'plain' || fault === 'unreadable');
      expect(first.errors?.[0].code === 'UNKNOWN_OUTCOME').toBe(isUnknown);
      if (isUnknown) await expect(chain.retry()).rejects.toThrow(/--unknown/);
      if (first.errorCount) await chain.retry(isUnknown ? { unknown: 'done' } : {});

      expect(chain.run.items).toEqual({
        total: 1,
        succeeded: 1,
        failed: 0,
        ...(isInDoubt && !isUnknown && { resent: 1 }),
      });
      expect(count(api.sent, 'Call a')).toBe(isUnknown ? 1 : 2);
      expect([count(api.sent, 'Before a'), api.requests.size]).toEqual([1, 2]);
    });
  });

  test('that has succeeded, and whose item then fails and is corrected', async () => {
    const { api, chain } = world(store, (label) => (label === 'Last a' ? 'rejected' : undefined));
    await chain.start(
      pipeline([{ id: 'a', n: 1 }], MODES.plain, [call('Call', kind, '{{ $item.n }}'), call('Last')]),
    );
    await chain.retry();
    expect(count(api.sent, 'Call a')).toBe(kind === 'read' ? 2 : 1);
    const { errors } = await chain.retry({ setItems: { 0: { id: 'a', n: 2 } } });
    expect(errors[0].code).toBe(kind === 'write' ? 'ALREADY_DONE' : 'HTTP_422');
    await chain.retry({ changed: 'resend' });
    expect(count(api.sent, 'Call a')).toBe(kind === 'read' ? 4 : 2);
    for (const bodies of api.requests.values()) expect(bodies.size).toBe(1);
  });
});

test.each([...REFUSALS, ...NO_ANSWERS])(
  'an undo that meets %s leaves its step in effect, or is finished',
  async (fault) => {
    const { api, chain } = world(store, failingOnce({ 'Ship a': 'rejected', 'Refund a': fault }));
    await chain.start(
      pipeline(ids('a'), MODES.plain, [call('Charge', 'write', 1, { undo: [call('Refund')] }), call('Ship')]),
    );
    if (fault === 'unreadable') await chain.retry({ unknown: 'done' });
    else if (!fault.startsWith('crash')) await chain.retry();
    const sequence = api.effects.join().replace(/(,Refund a)+/, ',Refund a');
    expect(sequence).toBe(REFUSALS.includes(fault) ? 'Charge a,Ship a' : 'Charge a,Refund a,Charge a,Ship a');
  },
);

test.each(REFUSALS)(
  'a write that is %s after an attempt with no answer is not called harmless',
  async (fault) => {
    const faults = ['reset', fault];
    const { chain } = world(store, () => faults.shift());
    const { errors } = await chain.start(pipeline(ids('a'), MODES.policy, [call('Call')]));
    expect(errors[0].error).toMatch(/an earlier attempt got no answer, and may have taken effect/);
  },
);

test('an item that needs the result of a write that was taken as done says why that is null', async () => {
  const { chain } = world(store, failingOnce({ 'Create a': 'reset' }));
  const body = [call('Create'), call('Tag', 'write', '{{ $node["Create"].result.id }}')];
  await chain.start(pipeline(ids('a'), MODES.plain, body));
  await chain.retry({ unknown: 'done' });
  expect(chain.run.output.result.errors[0].error).toMatch(/"Create" is null, since it was taken as done/);
});

test('what came before a finished write is replayed: reads, times and handled errors', async () => {
  const { api, chain } = world(store, failingOnce({ 'Find a': 'rejected', 'Mail a': 'busy' }));
  const body = [
    call('Price', 'read'),
    constant('Stamp', '{{ now() }}'),
    call('Find', 'read'),
    call('Create', 'write', ['{{ $node["Price"].result }}', '{{ $node["Stamp"].result }}'], {
      after: { node: 'Find', on: 'failure' },
    }),
    step('Nap', 'wait', { duration: '5ms' }),
    call('Address', 'read'),
    call('Mail'),
  ];
  expect(await chain.start(pipeline(ids('a'), MODES.policy, body))).toMatchObject({ errorCount: 0 });
  expect(api.sent.map((label) => label.slice(0, -2))).toEqual([
    'Price',
    'Find',
    'Create',
    'Address',
    'Mail',
    'Address',
    'Mail',
  ]);
});

test('an inner item whose request the outer item has changed is not passed over', async () => {
  const { chain } = world(store, failingOnce({ 'Last a': 'rejected' }));
  const lines = step(
    'Lines',
    'forEach',
    { sourceArray: ids('x') },
    { body: [call('Line', 'write', '{{ $order.to }}')] },
  );
  await chain.start(
    pipeline([{ id: 'a', to: 1 }], { ...MODES.plain, itemName: 'order' }, [lines, call('Last')]),
  );
  expect(await chain.retry({ setItems: { 0: { id: 'a', to: 2 } } })).toMatchObject({
    errors: [{ code: 'ALREADY_DONE' }],
  });
});

test('a retry shares the records of the items that succeeded, however its failures are spread', async () => {
  const { api, chain } = world(store, (label) => (/[37]$/.test(label) ? 'rejected' : undefined));
  await chain.start(pipeline(ids(...range(1500)), { ...MODES.plain, concurrency: 16 }, [call('Call')]));
  api.fault = (label) => (label.endsWith('7') ? 'rejected' : undefined);
  expect(await chain.retry()).toMatchObject({ successCount: 1350, errorCount: 150 });
  api.fault = () => undefined;
  expect(await chain.retry()).toMatchObject({ successCount: 1500, errorCount: 0 });
  expect([api.effects.length, new Set(api.effects).size]).toEqual([1500, 1500]);
});

const scenario = fc.record({
  kinds: fc.array(fc.constantFrom('read', 'overwrite', 'write', 'write'), { minLength: 4, maxLength: 4 }),
  hasInner: fc.boolean(),
  modes: fc.array(fc.constantFrom(MODES.plain, MODES.policy, {}), { minLength: 2, maxLength: 2 }),
  concurrency: fc.constantFrom(1, 3),
  faults: fc.array(fc.constantFrom(...Array(14).fill('none'), ...Object.keys(FAULTS), 'stop'), {
    maxLength: 60,
    size: 'max',
  }),
});

test('whatever fails, no write takes effect twice unless it is reported, and every item is done or listed', async () => {
  const property = fc.asyncProperty(scenario, async ({ kinds, hasInner, modes, concurrency, faults }) => {
    const left = [...faults];
    const { api, chain } = world(store, () => left.shift());
    const names = ['First', 'Line', 'Tally', 'Last'];
    const [first, line, tally, last] = names.map((name, at) =>
      call(name, kinds[at], at && at % 2 ? [`{{ $node["${names[at - 1]}"] != null }}`, '{{ now() }}'] : null),
    );
    const lines = step(
      'Lines',
      'forEach',
      { sourceArray: '{{ $item.lines }}', ...modes[1] },
      { body: [line, tally] },
    );
    const orders = [...'abcde'].map((id) => ({ id, lines: ids(`${id}0`, `${id}1`) }));
    await chain.start(
      pipeline(
        orders,
        { ...modes[0], concurrency },
        hasInner ? [first, lines, call('Last', kinds[3])] : [first, line, tally, last],
      ),
    );

    const writes = names.filter((_, at) => kinds[at] === 'write');
    for (;;) {
      const records = (await all(readJournal(store, chain.run.trail.journal, { unfinished: true }))).flat();
      for (const label of new Set(api.effects)) {
        const [name, [id]] = label.split(' ');
        const record = records.find(({ index }) => orders[index].id === id)!;
        // An item that has had an effect always has a record.
        if (writes.includes(name)) expect(record).toBeDefined();
        const isRepeated = writes.includes(name) && count(api.effects, label) > 1;
        if (isRepeated && !record.progress && !record.error)
          expect([label, record.resent]).toEqual([label, true]);
        if (isRepeated) expect(modes).toContain(MODES.policy);
      }
      if (chain.run.status === 'completed' && !chain.run.inner.Lines?.tolerated) break;
      await chain.retry({ unknown: 'done' });
    }
    expect(chain.run.items).toMatchObject({ succeeded: 5, failed: 0 });
    // Only a crash can leave a write unknown that was never sent.
    const expected = orders.flatMap(({ id }) =>
      writes.flatMap((name) =>
        hasInner && /Line|Tally/.test(name) ? [`${name} ${id}0`, `${name} ${id}1`] : `${name} ${id}`,
      ),
    );
    if (!faults.some((fault) => fault.startsWith('crash')))
      expect(api.effects).toEqual(expect.arrayContaining(expected));
    for (const bodies of api.requests.values())
      if (!/First|Tally/.test([...bodies][0]) && writes.includes(JSON.parse([...bodies][0])[0].split(' ')[0]))
        expect(bodies.size).toBe(1);
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 25) });
});

test.each([
  ['select count(*) as n, lower(name) from t where id in (1, 2)', true],
  ['with recent(id) as (select id from t) select * from recent; values (1)', true],
  ["select 'insert' from t -- delete", true],
  ['with gone as (delete from t returning id) select * from gone', false],
  ['select * into copy from t', false],
  ['select create_user($1)', false],
  ["select nextval('ids')", false],
  ['select 1; update t set a = 1', false],
  ['explain analyze insert into t values (1)', false],
])('whether "%s" changes nothing', (query, expected) => {
  expect(changesNothing(query)).toBe(expected);
});
