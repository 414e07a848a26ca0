import path from 'node:path';
import { parse } from 'yaml';
import { codeOf } from '../support/docs';
import { until, useWorker } from '../support/fanfold';
import { api, inTurn, json, reply, type Route } from '../support/http-node';

const plugin = path.join(__dirname, '../support/connection-plugin.cjs');
const engine = useWorker({ plugin, env: { FANFOLD_SECRET_CRM: 'client-secret' } });

const exampleNamed = (name: string) =>
  codeOf('docs/http.md', 'yaml')
    .find((code) => code.startsWith(`name: ${name}\n`))!
    .replaceAll('https://api.example.com', api.url);

/** Runs an example of the page against the test's own server. */
async function run(name: string, change = (text: string) => text, input?: any): Promise<any> {
  const text = exampleNamed(name);
  const file = path.join(engine.sandbox.folder, engine.sandbox.write(`${name}.yaml`, change(text)));
  return (await engine.client.start(file, { input })).result();
}

test.each([
  ['http', (text) => text],
  ['a plugin', (text) => text.replace('type: http', 'type: crmCount').replace(', url: /customers/count', '')],
])('OAuth, from %s', async (_, change) => {
  api.routes['/token'] = json({ access_token: 'granted-token' });
  api.routes['/v2/customers/count'] = (response, request, body) =>
    json({ count: 3, for: request.headers.authorization })(response, request, body);
  expect((await run('customer-count', change)).output).toEqual({ count: 3, for: 'Bearer ***' });
  expect(api.calls[1].headers.authorization).toBe('Bearer granted-token');
});

test('errors under a 200', async () => {
  api.routes['/graphql'] = inTurn(json({ errors: [{ code: 'THROTTLED' }] }), json({ data: 'shop' }));
  expect((await run('ask-graphql')).output).toEqual({ data: 'shop' });
});

test('each style of paging', async () => {
  const all = [1, 2, 3, 4, 5];
  const orders: Route = (response, request, body) => {
    const asked = {
      ...Object.fromEntries(new URL(request.url!, api.url).searchParams),
      ...JSON.parse(body || '{}'),
    };
    const from = Number(asked.after?.replace('+/=', '') ?? asked.offset ?? ((asked.page ?? 1) - 1) * 2);
    const next = from + 2 < all.length ? from + 2 : null;
    const nextUrl = next && `/orders?offset=${next}`;
    const content = {
      orders: all.slice(from, from + 2),
      total: all.length,
      nextUrl,
      cursor: next && `${next}+/=`,
    };
    reply(JSON.stringify(content), next ? { link: `<${nextUrl}>; rel="next"` } : {})(response, request, body);
  };
  api.routes['*'] = orders;
  const [node] = parse(exampleNamed('all-orders')).nodes;
  const { items, ...first } = node.config.paginate;
  const others = parse(codeOf('docs/http.md', 'yaml').find((code) => code.startsWith('- next:'))!);
  const readers = [first, ...others].map((style, index) => ({
    ...node,
    name: `Style ${index}`,
    config: {
      ...node.config,
      ...(style.nextBody && { method: 'POST', body: { status: 'open' } }),
      paginate: { items, ...style },
    },
  }));
  const { report } = await engine.run(readers);
  expect(readers.map(({ name }) => report.nodes[name].output)).toEqual(Array(6).fill(all));
});

test('a bulk upsert', async () => {
  api.routes['/customers/bulk'] = json({ results: [{ id: 1 }, { error: 'no such domain' }] });
  const { output } = await run('bulk-upsert', undefined, [{ email: 'a@a.test' }, { email: 'b@b' }]);
  expect(output).toMatchObject({ successCount: 1, errors: [{ index: 1, code: 'REJECTED' }] });
  expect(api.calls).toHaveLength(1);
});

test("a loop's own $page is refused around paginate, which has one too", async () => {
  const paginate = { items: '{{ [$page, $count] }}', next: '{{ $response.body }}' };
  const body = [{ name: 'Get', type: 'http', config: { url: api.url, paginate } }];
  const config = { sourceArray: ['mine'], itemName: 'page', resultMode: 'all' };
  await expect(engine.run([{ name: 'Each', type: 'forEach', config, body }])).rejects.toThrow(
    /\$page of its own/,
  );
});

test('polling', async () => {
  api.routes['/exports'] = json({ id: 7 });
  api.routes['/exports/7'] = inTurn(json({ state: 'pending' }), json({ state: 'done' }));
  expect((await run('wait-for-export')).output).toEqual({ state: 'done' });
});

test('a poll that waits on a durable timer has no result yet', async () => {
  api.routes['/'] = json('pending');
  const poll = { until: '{{ $response.body == "done" }}', every: '2m' };
  const { run } = await engine.start([{ name: 'Poll', type: 'http', config: { url: api.url, poll } }]);
  const handle = (await engine.sandbox.temporal()).workflow.getHandle(run.id);
  await until(async () =>
    (await handle.fetchHistory()).events!.some((event) => event.timerStartedEventAttributes),
  );
  expect(await run.report()).toMatchObject({ nodes: { Poll: { status: 'running' } } });
  await handle.terminate();
});
