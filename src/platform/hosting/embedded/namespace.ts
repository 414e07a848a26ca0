import { request } from 'node:http';
import { json } from 'node:stream/consumers';

export const HOST = '127.0.0.1';

const RETENTION = `${30 * 24 * 60 * 60}s`;
const NAMESPACE = '/api/v1/namespaces/default';
const CALL_TIMEOUT_MS = 5000;

/** Goes through the server's HTTP API, since a gRPC client takes longer to load than the server to start. */
function call(port: number, path: string, body?: object): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const method = body ? 'POST' : 'GET';
    const signal = AbortSignal.timeout(CALL_TIMEOUT_MS);
    request({ host: HOST, port, path, method, signal, agent: false }, (response) => {
      json(response).then((answer) => {
        if (response.statusCode === 200) resolve(answer);
        else reject(new Error(`it answered ${JSON.stringify(answer)}`));
      }, reject);
    })
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
}

/** Sets how long the `default` namespace keeps runs, if that is still to do. Rejects until the server is up. */
export async function prepareNamespace(httpPort: number): Promise<void> {
  const { config } = (await call(httpPort, NAMESPACE)) as {
    config: { workflowExecutionRetentionTtl: string };
  };
  // A dev server has no flag for this. It starts at one day; a period that the user has set since is kept.
  if (config.workflowExecutionRetentionTtl === '86400s') {
    await call(httpPort, `${NAMESPACE}/update`, { config: { workflowExecutionRetentionTtl: RETENTION } });
  }
}
