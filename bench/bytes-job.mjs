// Copies so many files, in a fresh process so that its peak memory is its own. It runs in a scratch folder.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { secondsOf } from './measure.mjs';

const { connect } = createRequire(import.meta.url)('../dist/index.js');
const [api, files] = process.argv.slice(2);
const url = `${api}/{{ $item }}.png`;
const each = {
  name: 'Each',
  type: 'forEach',
  config: { sourceArray: `{{ 1..${files} }}`, concurrency: 8 },
  body: [
    { name: 'Get', type: 'http', config: { url } },
    { name: 'Put', type: 'http', config: { method: 'PUT', url, body: '{{ $node["Get"].result }}' } },
  ],
};

const client = await connect({ home: 'home' });
const seconds = await secondsOf(async () => {
  const { status, nodes, error } = await (await client.start({ name: 'bytes', nodes: [each] })).result();
  assert.deepEqual([status, nodes.Each.items?.succeeded], ['completed', Number(files)], error);
}).finally(() => client.close());
process.send({ seconds, maxRSS: process.resourceUsage().maxRSS }, () => process.exit());
