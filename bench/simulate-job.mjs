// Loads the package in a fresh process, and simulates ten items that are each retried twice.
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);
const loadingAt = performance.now();
const { simulate } = require('..');
const loadMs = performance.now() - loadingAt;

const post = (name) => ({
  name,
  type: 'http',
  config: { method: 'POST', url: 'http://127.0.0.1:9', body: '{{ $item }}' },
});
const config = {
  sourceArray: '{{ 1..10 }}',
  errorMode: 'continueWithRetry',
  itemRetryConfig: { initialDelayMs: 30_000 },
};
const pipeline = {
  name: 'bench',
  nodes: [{ name: 'Each', type: 'forEach', config, body: [post('Charge'), post('Mail')] }],
};
const mocks = { Charge: () => ({}), Mail: (_, { attempt }) => ({ status: attempt < 3 ? 500 : 200 }) };

async function msOfOne() {
  const startedAt = performance.now();
  const { report, requests } = await simulate(pipeline, { mocks });
  if (report.status !== 'completed' || requests.Mail.length !== 30) throw new Error(JSON.stringify(report));
  return performance.now() - startedAt;
}

const [firstMs, laterMs] = [await msOfOne(), await msOfOne()];
if (Object.keys(require.cache).some((file) => file.includes('core-bridge')))
  throw new Error("Temporal's native module was loaded");
process.send({ loadMs, firstMs, laterMs }, () => process.disconnect());
