// Never run: test/slow/types.test.ts has the compiler check it against the built declarations.
import { connect, defineNode, z, type Json, type Pipeline, type PipelineNode } from '../../dist';

declare const rows: AsyncIterable<{ id: number; at: Date; note?: string; tags: string[]; print(): void }>;
declare const loose: {
  any: any;
  object: object;
  json: Record<string, Json>;
  nodes: PipelineNode[];
  typed: Pipeline;
};

export async function functions() {
  const client = await connect();
  const run = await client.forEach(
    rows,
    async (row, { step }) => {
      // @ts-expect-error -- a Date arrives as text
      row.at.getTime();
      // @ts-expect-error -- a method does not arrive
      row.print();
      // @ts-expect-error -- it may be missing
      row.note.trim();
      const text: string = await step('When', () => new Date(row.at), { readOnly: true });
      return { at: new Date(text), tags: row.tags };
    },
    { itemKey: (row) => row.id, inOrderBy: (row) => row.at.slice(0, 10), repeat: 'never' },
  );
  for await (const value of run.results()) value satisfies { at: string; tags: string[] };
  await client.forEach(rows, () => {}, { itemKey: '{{ $item.id }}', readOnly: true });
  // @ts-expect-error -- a key is text or a number
  await client.forEach(rows, () => {}, { itemKey: (row) => row.tags });
  // @ts-expect-error -- there is no such value
  await client.forEach(rows, () => {}, { repeat: 'twice' });
}

export async function pipelines() {
  const client = await connect();
  const plugin = defineNode({ type: 'mine', description: '', config: z.object({}), run: () => null });
  await client.start({
    name: 'right',
    vars: { list: [1, 2] },
    connections: { api: { url: '{{ $vars.url }}' } },
    nodes: [
      {
        name: 'Each',
        type: 'forEach',
        config: {
          sourceArray: [{ a: 1 }],
          concurrency: '{{ $vars.n }}',
          errorMode: 'continue',
          range: [0, 5],
        },
        body: [
          {
            name: 'Send',
            type: 'http',
            config: { url: '/', method: 'POST', headers: { a: 'b' }, body: [1] },
          },
          {
            name: 'Mine',
            type: plugin.type,
            config: { anything: 1 },
            after: [{ node: 'Send', on: 'failure' }],
          },
        ],
      },
      { name: 'Set', type: 'set', config: { value: { $logic: { var: 'x' } } }, settings: { timeout: '1m' } },
    ],
  });
  const widened = {
    name: 'widened',
    settings: { historyDetail: 'full' },
    nodes: [
      { name: 'A', type: 'set', config: { value: 1 } },
      { name: 'B', type: 'mine', after: 'A' },
    ],
  };
  const declared = {
    name: 'x',
    nodes: [{ name: 'A', type: 'wait', config: { duration: 1 } }],
  } satisfies Pipeline;
  for (const file of ['a.yaml', 'b.yaml']) await client.start(file);
  await client.start(widened);
  await client.start(declared);
  await client.start(loose.any);
  await client.start(loose.object);
  await client.start(loose.json);
  await client.start(loose.typed);
  await client.start({ name: 'x', nodes: loose.nodes });
  await client.start({
    name: 'x',
    nodes: [loose.object, loose.any, { name: 'A', type: 'http', config: loose.json }],
  });

  // @ts-expect-error -- no such type
  await client.start({ name: 'x', nodes: [{ name: 'A', type: 'htpp' }] });
  // @ts-expect-error -- no such field
  await client.start({ name: 'x', nodes: [{ name: 'A', type: 'http', config: { url: '/', metod: 'GET' } }] });
  // @ts-expect-error -- a field is missing
  await client.start({ name: 'x', nodes: [{ name: 'A', type: 'readFile', config: { format: 'csv' } }] });
  // @ts-expect-error -- all fields are missing
  await client.start({ name: 'x', nodes: [{ name: 'A', type: 'readFile', config: {} }] });
  // @ts-expect-error -- the config is missing
  await client.start({ name: 'x', nodes: [{ name: 'A', type: 'readFile' }] });
  // @ts-expect-error -- no such key
  await client.start({ name: 'x', nodes: [], setings: {} });
  // @ts-expect-error -- the nodes are missing
  await client.start({ name: 'x' });
  // @ts-expect-error -- no such value
  await client.start({ name: 'x', nodes: [], settings: { historyDetail: 'all' } });
  const each = { name: 'Each', type: 'forEach', config: { sourceArray: [] } } as const;
  // @ts-expect-error -- text that is no template, for a number
  await client.start({ name: 'x', nodes: [{ ...each, config: { sourceArray: [], concurrency: 'many' } }] });
  // @ts-expect-error -- no such type, in a body
  await client.start({ name: 'x', nodes: [{ ...each, body: [{ name: 'A', type: 'sett' }] }] });
  // @ts-expect-error -- no such type, in a schedule
  await client.schedules.create({ name: 'x', nodes: [{ name: 'A', type: 'htpp' }] }, { every: '1h' });
}
