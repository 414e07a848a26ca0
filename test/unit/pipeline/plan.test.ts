import { call, close, loop, node, nodesOf, open, planOf, read, set, transaction } from './documents';

const A = set('A');
const names = (graph) => graph.map(({ name }) => name);
const wait = (duration) => node('Wait', 'wait', { duration });
const gather = node('Gather', 'buildArray', { value: '{{ $item }}' });
const save = (path) => node('Save', 'writeFile', { path, value: 1, format: 'json' });

describe('edges', () => {
  test('a plain after means true for a condition, and any branch for a switch', () => {
    const { Yes, No, Any } = nodesOf([
      node('If', 'condition', { if: true }),
      set('Yes'),
      set('No', 1, { after: { node: 'If', branch: false } }),
      node('Route', 'switch', { branches: [{ name: 'a', if: true }] }),
      set('Any'),
    ]);
    expect([Yes.after, No.after, Any.after]).toEqual([
      [{ from: 0, branch: 'true' }],
      [{ from: 0, branch: 'false' }],
      [{ from: 3 }],
    ]);
  });

  test("a body node's edge to the outside makes the loop wait", () => {
    const { L, B } = nodesOf([A, loop('L', [set('B', read('A'), { after: ['L', 'A'] })], {}, { after: [] })]);
    expect([L.after, B.after]).toEqual([[{ from: 0, orderOnly: true }], []]);
  });

  test('an orphan, and what follows only it, are only named', () => {
    const { outline, sources } = planOf([
      open('L'),
      set('Orphan', '{{ $item }}'),
      set('Second'),
      set('A', 1, { after: 'L' }),
      close('E'),
      set('Later', 1, { after: ['Second', 'E'] }),
    ]);
    expect(outline.names).toEqual(['L', 'Orphan', 'Second', 'A', 'E', 'Later']);
    expect(outline.graph).toMatchObject([{ end: 'E', body: [{ name: 'A' }] }, { after: [{ from: 0 }] }]);
    expect(Object.keys(sources)).toEqual(['L', 'A', 'Later']);
  });

  test('loops side by side pair along their edges, not by their order', () => {
    const { L, M } = nodesOf([
      open('L'),
      open('M', {}, { after: [] }),
      set('A', 1, { after: 'L' }),
      set('B', 1, { after: 'M' }),
      close('EndL', { after: 'A' }),
      close('EndM', { after: 'B' }),
    ]);
    expect([L.end, names(L.body), M.end, names(M.body)]).toEqual(['EndL', ['A'], 'EndM', ['B']]);
  });
});

test('an output is exported by each loop that it leaves, and read by each node that it enters', () => {
  const kept = { resultMode: 'all' };
  const { Outer, Inner, Next, B } = nodesOf([
    set('Top'),
    loop('Outer', [loop('Inner', [set('A', read('Top'))], kept), set('Unread')], kept),
    loop('Next', [set('B', [read('A'), read('End Inner'), read('End Outer')])]),
  ]);
  expect(Outer).toMatchObject({ reads: ['Top'], exports: ['A', 'End Inner'] });
  expect(Inner).toMatchObject({ reads: ['Top'], exports: ['A'] });
  expect([Next.reads, B.reads]).toEqual(Array(2).fill(['A', 'End Inner', 'End Outer']));
});

test.each([
  set('B', '{{ $node[$vars.name] }}'),
  set('B', { $logic: { var: { cat: ['node.', 'A'] } } }),
  node('B', 'javascript', { code: 'return $node[$vars.name]' }),
])('a computed name reads all that is upstream: %j', (reader) => {
  const { B } = nodesOf([set('Aside'), loop('L', [A], {}, { after: [] }), reader, set('Later')]);
  expect(B.reads).toEqual(['A', 'End L']);
});

test('sources hold templates, variables and uses', () => {
  const inner = loop('M', [node('Log', 'log', { message: '{{ o }}' }, { when: '{{ $i > 0 }}' })], {
    indexName: 'i',
  });
  const { sources } = planOf([loop('L', [inner], { itemName: 'o', range: [0, 1], concurrency: 2 })]);
  expect(sources.L).toEqual({ config: { sourceArray: [1], range: [0, 1] }, variables: {}, uses: [] });
  expect(sources.Log).toEqual({
    config: { message: '{{ o }}' },
    when: '{{ $i > 0 }}',
    variables: {
      o: { depth: 0, of: 'item' },
      oIndex: { depth: 0, of: 'index' },
      i: { depth: 1, of: 'index' },
    },
    uses: ['i', 'input', 'o'],
  });
});

test("settings lie over the document's, except for its timeout", () => {
  const settings = {
    timeout: '1h',
    onError: 'continueExecution',
    retryOnFail: true,
    retry: { maxAttempts: 5 },
  };
  const { A, B, L } = nodesOf(
    [
      set('A', 1, { settings: { retry: { multiplier: 3 } } }),
      loop('L', [set('B', 1, { settings: { timeout: 2, onError: 'stopPipeline', retryOnFail: false } })]),
    ],
    { settings },
  );
  const retry = { maxAttempts: 5, multiplier: 3, initialDelayMs: 1000, onFail: true, onTimeout: false };
  expect(A).toMatchObject({ onError: 'continueExecution', timeoutMs: 600_000, retry });
  expect([B.onError, B.timeoutMs, B.retry, L.timeoutMs]).toEqual([
    'stopPipeline',
    2000,
    undefined,
    undefined,
  ]);
});

describe('loop policy', () => {
  const policyOf = (config, body: any[] = [A]) => nodesOf([loop('L', body, config)]).L.policy;

  test('thresholds and item retries count only in their modes', () => {
    const config = { maxErrorCount: 2, itemRetryConfig: { maxAttempts: 4 } };
    const under = (errorMode) => {
      const { maxErrorCount, itemRetry } = policyOf({ ...config, errorMode });
      return [maxErrorCount, itemRetry?.maxAttempts];
    };
    expect(['stopOnFirst', 'collectAll', 'continueWithRetry'].map(under)).toEqual([
      [0, undefined],
      [2, undefined],
      [2, 4],
    ]);
  });

  test.each([
    ['no side effects', [A], 'activity', 32],
    ['one transaction', [transaction('T', [call('A'), call('B')])], 'activity', 32],
    ['two calls', [call('A'), call('B')], 'activity', 32],
    ['an inner loop that calls', [loop('M', [call('A')])], 'activity', 32],
    ['an unknown wait', [wait('{{ $item }}')], 'activity', 32],
    ['an inner loop on several workers', [loop('M', [call('A')], { workers: 2 })], 'child', undefined],
  ])('auto dispatch with %s', (_, body, dispatch, chunkAbove) => {
    const policy = policyOf({}, body);
    expect([policy.dispatch, policy.chunkAbove]).toEqual([dispatch, chunkAbove]);
  });

  test('an explicit dispatch is never replaced', () => {
    expect(policyOf({ dispatch: 'child' })).not.toHaveProperty('chunkAbove');
  });

  test('a loop in a transaction runs one item at a time', () => {
    expect(nodesOf([transaction('T', [loop('L', [A], { concurrency: 8 })])]).L.policy.concurrency).toBe(1);
  });
});

describe('batches', () => {
  test.each([
    ['auto', 'auto', 'L'],
    ['auto', 'always', 'M'],
    ['auto', 'never', 'L'],
    ['never', 'auto', 'M'],
    ['never', 'never', undefined],
  ])('%s around %s is owned by %s', (outer, inner, owner) => {
    const { L, M, Gather } = nodesOf([
      loop('L', [loop('M', [gather], { batchMode: inner })], { batchMode: outer }),
    ]);
    expect(Gather.batch?.owner).toBe(owner);
    expect([L, M].map(({ commits }) => commits)).toEqual(
      ['L', 'M'].map((name) => (name === owner ? ['Gather'] : [])),
    );
  });

  test("a consumer on a transaction's connection joins no batch outside it", () => {
    const insert = (name) => node(name, 'bulkInsert', { table: 't', row: { n: 1 } });
    const { Alone, Looped, Gather } = nodesOf([
      loop('L', [transaction('T', [insert('Alone'), loop('M', [insert('Looped')]), gather])]),
    ]);
    expect([Alone, Looped, Gather].map(({ batch }) => batch?.owner)).toEqual([undefined, 'M', 'L']);
  });

  test.each([
    ['{{ $outer }}', false],
    [read('Outside'), false],
    ['{{ $index }}', true],
    ['{{ $own }}', true],
    ['{{ $input[0].result }}', true],
    [read('A'), true],
  ])('the path %s is staged: %s', (path, isStaged) => {
    const inner = loop('M', [A, save(path)], { itemName: 'own', batchMode: 'always' });
    const { Save, M } = nodesOf([loop('L', [set('Outside'), inner], { itemName: 'outer' })]);
    expect(Save).toMatchObject({
      callsOut: false,
      quick: true,
      batch: { staged: isStaged ? ['value', 'path'] : ['value'] },
    });
    expect(M.reads).toEqual(path === read('Outside') ? ['Outside'] : []);
  });
});

test('the longest chain that is allowed compiles', () => {
  const chain = Array.from({ length: 1000 }, (_, n) => set(`N${n}`, n ? read('N0') : 1));
  expect(planOf(chain).outline).toMatchObject({ output: 'N999', graph: { 999: { reads: ['N0'] } } });
});
