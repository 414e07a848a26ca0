import { defineNode, z } from '../../../src';
import { Job } from '../../../src/engine/item/job';
import { readyPlan } from '../../../src/engine/item/ready-plan';
import { Secrets } from '../../../src/engine/item/secrets';
import { entryPages } from '../../../src/engine/log/results';
import { compile } from '../../../src/language/pipeline';
import { callKindOf } from '../../../src/nodes/define';
import { Environment } from '../../../src/nodes/environment';
import { Registry } from '../../../src/nodes/registry';
import { Store } from '../../../src/platform/store/store';
import { functionNode } from '../../../src/sdk/client/function-node';
import { runHere } from '../../../src/sdk/simulation/host';
import { MemoryDriver, MemoryKeepers } from '../../../src/sdk/simulation/memory';
import { constant, each, resultOf, send, step } from '../../support/pipelines';

const plugin = (type: string, more = {}) =>
  defineNode({
    type,
    description: '',
    config: z.object({ value: z.any() }),
    example: { value: 1 },
    run: () => 1,
    ...more,
  });
const registry = new Registry([
  plugin('undeclared'),
  plugin('overwriting', { kind: 'overwrite' }),
  plugin('reading', { kind: 'read' }),
  plugin('committing', { run: undefined, batch: { row: 'value', commit: async () => 1 } }),
  { ...functionNode(() => 1), example: { row: 1, index: 0 } },
]);

/** A dry run in which the code of every node that calls out only notes that it was reached. */
async function dryRun(nodes: object[], more = {}) {
  const document: any = { name: 'test', vars: { api: 'http://127.0.0.1:9' }, nodes, ...more };
  const { plan, findings } = compile(document, registry);
  if (!plan) throw new Error(JSON.stringify(findings));
  readyPlan(plan, registry, { isDry: true });
  const reached: string[] = [];
  const spy = async (_: unknown, { node }: any) => void reached.push(node);
  const get = (type: string) => {
    const definition: any = registry.get(type);
    if (!definition?.callsOut) return definition;
    return {
      ...definition,
      ...(definition.batch ? { batch: { ...definition.batch, commit: spy } } : { run: spy, runBulk: spy }),
    };
  };
  const services: any = {
    registry: { get },
    store: new Store(new MemoryDriver(), { derivedPages: entryPages }),
    secrets: new Secrets(new Map()),
    environment: new Environment({ root: '.', keepers: new MemoryKeepers() }),
  };
  const manifest: any = {
    id: 'run',
    execution: 'run',
    lineage: 'run',
    plan,
    input: { temperature: 1 },
    dryRun: true,
  };
  const { report, runs } = await runHere(new Job(services, manifest)).finally(() =>
    services.environment.close(),
  );
  return {
    report,
    reached,
    requestOf: (name: string): any => [...runs].find(([node]) => node.name === name)![1].request,
  };
}

describe('every type of the registry', () => {
  const fail = step('No', 'fail', { message: 'no' });
  const roads: Record<string, (node: object) => [object[], object?]> = {
    'at the top level': (node) => [[node]],
    'in a body': (node) => [[each([1], {}, [node])]],
    'in an inner loop': (node) => [
      [step('Outer', 'forEach', { sourceArray: [1] }, { body: [each([1], {}, [node])] })],
    ],
    'in an undo': (node) => [[each([1], {}, [send(1, { undo: [node] }), fail])]],
    'in finally': (node) => [[fail], { finally: [node] }],
  };
  const examples: Record<string, object[]> = {
    http: ['POST', 'PATCH', 'PUT', 'DELETE', '{{ "PO" + "ST" }}'].map((method) => ({
      method,
      url: '{{ $vars.api }}',
    })),
    sql: [{ url: 'sqlite:absent.db', query: 'delete from t' }],
    mqttPublish: [0, 2].map((qos) => ({ ...registry.get('mqttPublish')!.example, qos })),
  };
  const cases = registry
    .all()
    .filter(({ callsOut }) => callsOut)
    .flatMap((definition) =>
      (examples[definition.type] ?? [definition.example]).map(
        (config) => [definition.type, config as any] as const,
      ),
    );

  test.each(cases)('%s %j is reached only if it reads', async (type, config) => {
    const definition = registry.get(type)!;
    const isRead = callKindOf(definition, config) === 'read';
    for (const [road, around] of Object.entries(roads)) {
      // A commit can be no part of an undo.
      if (road === 'in an undo' && 'batch' in definition) continue;
      const { report, reached } = await dryRun(...around(step('It', type, config)));
      const expected = isRead ? [['It'], { reads: 1 }] : [[], { held: 1 }];
      expect([road, reached, report.nodes.It.dryRun]).toEqual([road, ...expected]);
    }
  });

  test('the reads are these, so a new type is held back until it is listed', () => {
    const reads = cases.filter(([type, config]) => callKindOf(registry.get(type)!, config) === 'read');
    expect(reads.map(([type]) => type).sort()).toEqual(['listFiles', 'readFile', 'reading']);
  });
});

test('a transaction makes its reads and holds back its writes, and a bulk call is counted by requests', async () => {
  const body = [
    step('Read', 'sql', { query: 'select 1' }),
    step('Write', 'sql', { query: 'delete from t' }),
    step('Rows', 'bulkInsert', { table: 't', row: [{ a: 1 }, { a: 2 }] }),
  ];
  const bulk = step('Bulk', 'http', {
    method: 'POST',
    url: '{{ $vars.api }}',
    body: '{{ $rows }}',
    bulk: { size: 2, row: 1 },
  });
  const { report, reached } = await dryRun([
    step('Both', 'transaction', { url: 'sqlite:absent.db' }, { body }),
    each([1, 2, 3], {}, [bulk]),
  ]);
  expect(reached).toEqual(['Read']);
  expect(report).toMatchObject({
    status: 'completed',
    nodes: { Write: { dryRun: { held: 1 } }, Rows: { dryRun: { held: 2 } }, Bulk: { dryRun: { held: 2 } } },
  });
});

test('readOnly lets a search by POST through', async () => {
  expect((await dryRun([send(1, { settings: { readOnly: true } })])).reached).toEqual(['Send']);
});

describe('a placeholder', () => {
  const withResult = (text: string) => text.replaceAll('@', '$node["Send"].result');
  const after = (node: object) =>
    dryRun([
      send(1),
      constant('Copy', resultOf('Send')),
      JSON.parse(JSON.stringify(node, (_, value) => (typeof value === 'string' ? withResult(value) : value))),
    ]);
  const post = (config: object) => step('It', 'http', { method: 'POST', url: '{{ $vars.api }}', ...config });

  test.each([
    ['{{ @ }}', '<Send>'],
    ['{{ @.a?.b[0] }}', '<Send.a.b[0]>'],
    ['{{ $node["Copy"].result.id }}', '<Send.id>'],
    ['{{ $node["Send"]._metadata.headers.location }}', '<Send.headers.location>'],
    ['no. {{ @.id }}', 'no. <Send.id>'],
    ['{{ "no. " + string(@.id ?? 0) }}', 'no. <Send.id>'],
    ['{{ map([1], {of: @.id}) }}', [{ of: '<Send.id>' }]],
    ['{{ pluck([@], "id") }}', ['<Send.id>']],
    ['{{ len([@]) }}', 1],
    ['{{ $node["Send"] != null && $node["Send"].error == null }}', true],
    ['{{ upper("<Send>a</Send>") }}', '<SEND>A</SEND>'],
    [{ $logic: { var: 'node.Send.result.id' } }, '<Send.id>'],
  ])('passes through %j', async (template, body) => {
    expect((await after(post({ body: template }))).requestOf('It')).toMatchObject({ body, sent: false });
  });

  test('is readable in a URL', async () => {
    const { requestOf } = await after(
      post({ url: '{{ $vars.api }}/a/{{ @.id }}', query: { b: '{{ @.b }}' } }),
    );
    expect(requestOf('It').url).toBe('http://127.0.0.1:9/a/<Send.id>?b=<Send.b>');
  });

  const needing = [
    ...[
      '@.n + 1',
      '@.n + @.m',
      '-@.n',
      '@.id == "a"',
      '@.id != null',
      '@.ok ? 1 : 2',
      'true && @.ok',
      '!@.ok',
      '@.id in ["a"]',
      '"a" in @',
      '{a: 1}[@.id]',
      '@.id[0:2]',
      'len(@.rows)',
      'upper(@.id)',
      'type(@)',
      'sum([@.n])',
      'sortBy([@], .n)',
      'filter([@], .ok)',
      'uniq([@, @])',
      '("a" + @.id) startsWith "a<"',
    ].map((text) => constant('It', `{{ ${text} }}`)),
    constant('It', { $logic: { if: [{ var: 'node.Send.result.ok' }, 1, 2] } }),
    constant('It', 1, { when: '{{ @.ok }}' }),
    step('It', 'condition', { if: '{{ @.ok }}' }),
    step('It', 'switch', { branches: [{ name: 'a', if: '{{ @.ok }}' }] }),
    step('It', 'validate', { value: '{{ @ }}', schema: { type: 'object' } }),
    step('It', 'wait', { duration: '{{ @.seconds }}' }),
    step('It', 'javascript', { code: 'return @.id' }),
    step('It', 'forEach', { sourceArray: '{{ @.rows }}' }, { body: [constant('Row', 1)] }),
    step(
      'It',
      'forEach',
      { sourceArray: '{{ @.text }}', iterate: { by: 'split', separator: ',' } },
      { body: [constant('Row', 1)] },
    ),
    step('It', 'http', { url: '{{ $vars.api }}/a/{{ @.id }}' }),
    step('It', 'reading', { value: { id: 'no. {{ @.id }}' } }),
    post({ url: '{{ @.next }}' }),
  ];
  test.each(needing.map((node) => [JSON.stringify(node), node] as const))(
    'ends the work at %s',
    async (_, node) => {
      const { report, reached } = await after(node);
      expect([report.status, reached]).toEqual(['completed', []]);
      expect(report.nodes.It).toMatchObject({
        status: 'skipped',
        dryRun: { ended: 1, reason: expect.stringContaining('"Send"') },
      });
    },
  );

  test('hides no mistake beside it', async () => {
    const { report } = await after(post({ body: '{{ @.id }}', headers: { a: '{{ "one\\ntwo" }}' } }));
    expect(report.error).toMatch(/line break/);
  });
});
