import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { compileTemplate } from '../../src/language/expressions/template';
import type { NodeContext, StepDefinition } from '../../src/nodes/define';
import { Environment } from '../../src/nodes/environment';
import { httpNode } from '../../src/nodes/http/http';
import { nodeContext } from './node-context';

export type Route = (response: ServerResponse, request: IncomingMessage, body: string) => unknown;

/** A route is found by the whole URL, or else is `*`. */
async function startApi() {
  const api = { url: '', calls: [] as any[], routes: {} as Record<string, Route>, close: () => {} };
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const bytes = Buffer.concat(await request.toArray());
    api.calls.push({ method, url, headers, bytes, body: bytes.toString(), at: performance.now() });
    (api.routes[url!] ?? api.routes['*'] ?? reply(''))(response, request, bytes.toString());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  api.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  api.close = () => server.close().closeAllConnections();
  return api;
}

export const reply =
  (body: string | Buffer, headers = {}, status = 200): Route =>
  (response) =>
    response.writeHead(status, headers).end(body);
export const JSON_TYPE = { 'content-type': 'application/json' };
export const json = (body: unknown, status = 200) => reply(JSON.stringify(body), JSON_TYPE, status);

/** Each request takes the next route, and the last repeats. */
export const inTurn =
  (...routes: Route[]): Route =>
  (...args) =>
    (routes.length > 1 ? routes.shift()! : routes[0])(...args);

/** Each test of a file that imports this has two servers and a worker's environment to itself. */
export let api: Awaited<ReturnType<typeof startApi>>;
export let other: typeof api;
export const worker = { environment: undefined as unknown as Environment };

beforeEach(async () => {
  [api, other] = await Promise.all([startApi(), startApi()]);
  worker.environment = new Environment({ root: '.' });
});

afterEach(async () => {
  await worker.environment.close();
  api.close();
  other.close();
});

/** Runs an `http` node whose templates, but for the deferred ones, are evaluated already. */
export async function call(config: object, overrides: Partial<NodeContext> = {}): Promise<any> {
  const context: NodeContext = nodeContext(worker.environment, {
    evaluate: (template, variables, options) =>
      compileTemplate(template, options).evaluate(
        {
          get: (name) => variables![name],
          secret: String,
          collect: context.collect,
        },
        options?.watcher,
      ),
    written: config as any,
    evaluateField: (name) => config[name],
    ...overrides,
  });
  return (httpNode as StepDefinition).run(httpNode.config.parse({ url: api.url, ...config }), context);
}

export function answer(route: Route, config = {}, overrides: Partial<NodeContext> = {}) {
  api.routes['/'] = route;
  return call(config, overrides);
}
