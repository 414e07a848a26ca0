import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { findDuplicates } from '../../../src/engine/item/find-duplicates';
import { Sorter } from '../../../src/platform/store/sorter';
import { Remembered } from '../../../src/sdk/client/remembered';
import { all, each, range, step } from '../../support/pipelines';
import { scratchStore } from '../../support/store';
import { call, world } from '../../support/world';

const { store } = scratchStore();
const isNew = { when: '{{ $previous == null }}' };
const remote = '{{ $previous.results.Create }}';
const sync = (rows: object[], config?: object) => ({
  name: 'sync',
  nodes: [
    each(
      rows,
      { itemKey: '{{ $item.id }}', remember: true, errorMode: 'continue', ...config },
      [call('Create', 'write', null, isNew), call('Save', 'overwrite', '{{ $item.v }}')],
      { onRemoved: [call('Archive', 'overwrite', remote)] },
    ),
  ],
});
const rows = (...ids: unknown[]) => ids.map((id) => ({ id, v: 1 }));

const night = fc.record({
  source: fc.uniqueArray(fc.record({ id: fc.nat(7), v: fc.nat(2) }), {
    selector: ({ id }) => id,
    minLength: 1,
  }),
  faults: fc.array(
    fc.constantFrom('none', 'none', 'none', 'none', 'rejected', 'busy', 'reset', 'crash', 'stop'),
    { maxLength: 12 },
  ),
  limit: fc.constantFrom(undefined, undefined, undefined, 2),
});

test('after nights of edits, failures, trials, Stops and crashes, the target equals the source, and nothing was created twice', async () => {
  const property = fc.asyncProperty(fc.array(night, { minLength: 2, maxLength: 6 }), async (nights) => {
    let faults: string[] = [];
    const target = new Map<string, number | undefined>();
    const { api, chain } = world(store, () => faults.shift());
    api.onEffect = (label, body) => {
      const [name, id] = label.split(' ');
      if (name === 'Create') expect(target.has(id)).toBe(false);
      if (name === 'Archive') target.delete(id);
      else if (name === 'Create' || target.has(id)) target.set(id, body ?? undefined);
    };
    // Somebody looks at the target to settle each create that got no answer.
    async function settle() {
      faults = [];
      const unknown = chain.run.output.result.errors?.filter(({ code }) => code === 'UNKNOWN_OUTCOME') ?? [];
      for (const { key } of unknown)
        await chain.retry({ only: [key], unknown: target.has(key) ? 'done' : 'resend' });
    }

    for (const { source, limit, ...tonight } of nights) {
      faults = [...tonight.faults];
      await chain.start(sync(source), { limit });
      faults = [];
      // What a Stop left unknown shows only when its item next runs.
      await chain.start(sync(source));
      await settle();
      await chain.start(sync(source));
      expect(Object.fromEntries(target)).toEqual(Object.fromEntries(source.map(({ id, v }) => [id, v])));
      const sent = api.sent.length;
      await chain.start(sync(source.toReversed()));
      expect([api.sent.length, chain.run.items.unchanged]).toEqual([sent, source.length]);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 8) });
});

test('a source that has shrunk, or has a key twice, sends nothing and keeps no other run waiting', async () => {
  const { api, chain } = world(store);
  await chain.start(sync(rows(...range(30))));
  api.sent.length = 0;
  expect((await chain.start(sync([]))).error.code).toBe('TOO_MANY_REMOVED');
  expect((await chain.start(sync(rows('new', ...range(19))))).error).toMatchObject({
    code: 'TOO_MANY_REMOVED',
    message: expect.stringMatching(/lacks 11 of the 30 keys .* such as "[12]\d".* new ones such as "new"/),
  });
  expect((await chain.start(sync(rows('new', 'new', ...range(30))))).error.code).toBe('DUPLICATE_KEY');
  expect(api.sent).toEqual([]);
  await chain.start(sync(rows(...range(20))));
  expect(chain.run.items).toMatchObject({ added: 0, changed: 0, unchanged: 20, removed: 10 });
});

describe('a key that comes back after its removal has failed', () => {
  const nights = (body: object[], onRemoved: object[]) => {
    let failing: string[] = [];
    const { api, chain } = world(store, (label) => (failing.includes(label) ? 'rejected' : undefined));
    const config = { itemKey: '{{ $item.id }}', remember: true, errorMode: 'continue' };
    return async (v: number | undefined, ...fails: string[]) => {
      [failing, api.sent] = [fails, []];
      const source = [{ id: 'k', v: 1 }, ...(v ? [{ id: 'a', v }] : [])];
      await chain.start({ name: 'back', nodes: [each(source, config, body, { onRemoved })] });
      return api.sent.filter((label) => label.endsWith(' a'));
    };
  };
  const [create, archive] = [call('Create', 'write', null, isNew), call('Archive', 'overwrite')];

  test.each([
    ['Save a', ['Save a', 'Tell a']],
    ['Tell a', ['Tell a']],
  ])('gets the rest of a change that failed at %s', async (fails, rest) => {
    const night = nights([create, call('Save', 'write', '{{ $item.v }}'), call('Tell')], [archive]);
    await night(1);
    await night(2, fails);
    await night(undefined, 'Archive a');
    expect(await night(2)).toEqual(rest);
    expect(await night(2)).toEqual([]);
  });

  test('builds on nothing that has been removed', async () => {
    const night = nights([create, call('Tag')], [archive, call('Bye')]);
    await night(1, 'Tag a');
    await night(undefined, 'Bye a');
    expect(await night(1)).toEqual(['Create a', 'Tag a']);
  });
});

test('inner items keep their writes and their keys, however lines are added, dropped and moved', async () => {
  const lines = fc.shuffledSubarray(range(6), { minLength: 1 });
  const property = fc.asyncProperty(
    fc.array(lines, { minLength: 2, maxLength: 3 }),
    fc.boolean(),
    async (nights, hasKey) => {
      const { api, chain } = world(store, (label) => (/[05]$|^Close/.test(label) ? 'rejected' : undefined));
      const config = {
        sourceArray: '{{ $item.lines }}',
        errorMode: 'continue',
        ...(hasKey && { itemKey: '{{ $item.id }}' }),
      };
      const body = [step('Lines', 'forEach', config, { body: [call('Line')] }), call('Close')];
      let sent: number[] = [];
      for (const night of nights) {
        // A line that has been sent stays, since another in its place could be the same one with other values.
        const ids = [...night, ...sent.filter((id) => !night.includes(id))];
        const order = { id: 'o', lines: ids.map((id) => ({ id })) };
        await chain.start({
          name: 'lines',
          nodes: [each([order], { itemKey: '{{ $item.id }}', remember: true }, body)],
        });
        sent = ids.filter((id) => id % 5);
        expect(api.effects.toSorted()).toEqual(sent.map((id) => `Line ${id}`).toSorted());
      }
      expect([...api.requests.values()].filter(({ size }) => size > 1)).toEqual([]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 20) });
});

test('a result that once has shared is replayed, also after its key has lapsed', async () => {
  const { api, chain } = world(store, (label) => (label === 'Mail b' ? 'rejected' : undefined));
  const body = [
    call('Look', 'read', null, { settings: { once: { key: '{{ "x" }}', for: '500ms' } } }),
    call('Charge', 'write', '{{ $node["Look"].result }}'),
    call('Mail'),
  ];
  await chain.start({ name: 'lapsed', nodes: [each(rows('a', 'b'), { errorMode: 'continue' }, body)] });
  await sleep(500);
  [api.sent, api.fault] = [[], () => undefined];
  await chain.retry();
  expect(api.sent).toEqual(['Mail b']);
});

describe('an item that a retry corrected', () => {
  const send = (source: object[], more?: object) => ({
    name: 'send',
    nodes: [
      each(
        source,
        { itemKey: '{{ $item.id }}', remember: true, errorMode: 'continue' },
        [call('Create', 'write', '{{ $item }}')],
        more,
      ),
    ],
  });
  const [bad, good] = [
    { id: 'a', v: 'bad' },
    { id: 'a', v: 'good' },
  ];
  const CORRECTIONS = [
    ['a field', bad, good],
    ['its key', { id: 'bad' }, { id: 'good' }],
    ['a blank key', { id: '' }, { id: 'good' }],
  ] as const;
  const rejectingOnce = (id: string) => {
    const faults = id ? ['rejected'] : [];
    return world(store, () => faults.shift());
  };

  test.each(CORRECTIONS)(
    'in %s is not sent again, whether or not the source is mended',
    async (_, was, is) => {
      const { api, chain } = rejectingOnce(was.id);
      await chain.start(send([was]));
      await chain.retry({ setItems: { 0: is } });
      for (const item of [was, is, is]) await chain.start(send([item]));
      expect(api.effects).toEqual([`Create ${is.id}`]);
      await chain.start(send([{ ...is, v: 'later' }]));
      expect(api.effects).toHaveLength(2);
    },
  );

  test.each(CORRECTIONS)('in %s is created once, and never removed', async (_, was, is) => {
    const { api, chain } = rejectingOnce(was.id);
    const more = { onRemoved: [call('Archive', 'overwrite', remote)] };
    await chain.start(send([was], more));
    await chain.retry({ setItems: { 0: is } });
    expect(chain.run.output.result.errors?.[0]?.code).toBe(was.id === is.id ? undefined : 'MEMORY');
    for (const item of [is, is]) await chain.start(send([item], more));
    expect(api.effects).toEqual([`Create ${is.id}`]);
  });
});

test.each([
  ['is sent by the next run, where only new items are created', isNew, ['Save a']],
  ['is not sent, where that would create the item again', {}, []],
])('a change that was kept from a write %s', async (_, when, next) => {
  const faults = ['none', 'rejected'];
  const { api, chain } = world(store, () => faults.shift());
  const night = (v: number) =>
    chain.start({
      name: 'kept',
      nodes: [
        each([{ id: 'a', v }], { itemKey: '{{ $item.id }}', remember: true, errorMode: 'continue' }, [
          call('Create', 'write', '{{ $item.v }}', when),
          call('Save', 'overwrite', '{{ $item.v }}'),
        ]),
      ],
    });
  await night(1);
  await night(2);
  await chain.retry({ changed: 'keep' });
  expect(api.effects.splice(0)).toEqual(['Create a', 'Save a']);
  await night(2);
  await night(2);
  expect(api.effects).toEqual(next);
});

test('a new compare changes no item by itself', async () => {
  const { api, chain } = world(store);
  await chain.start(sync([{ id: 'a', v: 1, at: 1 }]));
  await chain.start(sync([{ id: 'a', v: 1, at: 2 }], { remember: { compare: '{{ $item.v }}' } }));
  expect(api.sent).toEqual(['Create a', 'Save a']);
});

test('a renamed loop starts nothing until its memory is moved, and a key can be forgotten', async () => {
  const { api, chain } = world(store);
  const renamed = { name: 'sync', nodes: [{ ...sync(rows('a', 'b')).nodes[0], name: 'Other' }] };
  await chain.start(sync(rows('a', 'b')));
  expect((await chain.start(renamed)).error.message).toMatch(/--move "Each=Other"/);
  const remembered = new Remembered(chain.keepers, store, 'sync');
  await remembered.change({ move: { Each: 'Other' }, forget: ['b'] });
  expect(await all(remembered.lines())).toMatchObject([{ loop: 'Other', key: 'a', results: { Create: 1 } }]);
  await chain.start(renamed);
  expect(api.sent.slice(4)).toEqual(['Create b', 'Save b']);
});

test('a memory with a page missing is not taken for an empty one', async () => {
  const { api, chain } = world(store);
  await chain.start(sync(rows('lost')));
  const [{ values }] = chain.keepers.states.values() as any;
  await store.objects.driver.delete((await store.read<any>(values.Each.table)).pages[0]);
  await expect(chain.start(sync(rows('lost')))).rejects.toMatchObject({ code: 'STORE' });
  expect(api.sent).toHaveLength(2);
});

describe('once', () => {
  const lookUp = (name: string, ids: string[], kind = 'write') => ({
    name,
    nodes: [
      each(rows(...ids), { errorMode: 'continue', concurrency: 4 }, [
        call('Look', kind, null, { settings: { once: { key: '{{ $item.id }}' } } }),
      ]),
    ],
  });

  test('makes one call for each key over items and runs, and forgets a failure', async () => {
    const faults = ['rejected'];
    const { api, chain } = world(store, () => faults.shift());
    expect(await chain.start(lookUp('once', [...'aaaabb']))).toMatchObject({
      successCount: 5,
      errorCount: 1,
    });
    await chain.start(lookUp('once', [...'abc']));
    expect(api.effects.toSorted()).toEqual(['Look a', 'Look b', 'Look c']);
  });

  test('holds the key of a write that got no answer until that is settled', async () => {
    const faults = ['reset'];
    const { api, chain } = world(store, () => faults.shift());
    await chain.start(lookUp('held', [...'aa']));
    expect(await chain.start(lookUp('held', [...'aa']))).toMatchObject({
      errors: [{ code: 'UNKNOWN_OUTCOME' }, { code: 'UNKNOWN_OUTCOME' }],
    });
    expect(await chain.retry({ unknown: 'done' })).toMatchObject({ errorCount: 0 });
    expect(api.sent).toEqual(['Look a']);
  });
});

test('lines come back sorted, and duplicates are found, however little fits in memory', async () => {
  const property = fc.asyncProperty(
    fc.array(fc.string({ unit: 'grapheme', maxLength: 2 }), { size: 'medium' }),
    async (keys) => {
      const sorters = range(3).map(() => new Sorter(undefined, 60));
      for (const key of keys) await sorters[0].add(JSON.stringify(key));
      expect((await all(sorters[0].sorted())).flat()).toEqual(keys.map((key) => JSON.stringify(key)).sort());
      const found = await all(
        findDuplicates(
          keys.map((key, index) => ({ key, index, isSettled: false })),
          'last',
          sorters.slice(1),
        ),
      );
      expect(found.flat()).toEqual(
        keys.map((key, index) => [index, keys.lastIndexOf(key)]).filter(([index, kept]) => index !== kept),
      );
      for (const sorter of sorters) await sorter.discard();
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

describe('an item that has lines', () => {
  const keyed = { itemKey: '{{ $item.id }}' };
  const orders = (name: string, source: object[]) => {
    const lines = step(
      'Lines',
      'forEach',
      { sourceArray: '{{ $item.lines }}', ...keyed },
      { body: [call('Line')] },
    );
    const config = { ...keyed, remember: true, errorMode: 'continue' };
    return { name, nodes: [each(source, config, [lines], { onRemoved: [call('Archive', 'overwrite')] })] };
  };
  const order = (id: string, lines: string) => ({ id, lines: rows(...lines) });

  test('is removed, though only those made calls', async () => {
    const { api, chain } = world(store);
    await chain.start(orders('lines', [order('a', 'x'), order('b', 'y')]));
    await chain.start(orders('lines', [order('a', 'x')]));
    expect(api.effects).toEqual(['Line x', 'Line y', 'Archive b']);
  });

  test.each(['yz', 'zy'])('does not take a new one for one that is gone, in the order %s', async (lines) => {
    const faults = ['none', 'rejected'];
    const { api, chain } = world(store, () => faults.shift());
    await chain.start(orders(lines, [order('a', 'xy')]));
    await chain.start(orders(lines, [order('a', lines)]));
    expect(api.effects.toSorted()).toEqual(['Line x', 'Line y', 'Line z']);
  });
});
