// One job of folders.mjs, in a fresh process so that its peak memory is its own. It runs in a scratch folder.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { connect } from '../dist/index.js';
import { secondsOf } from './measure.mjs';

const [job, count] = [process.argv[2], Number(process.argv[3])];

function write(file, head, line, tail = '') {
  function* pieces() {
    yield head;
    for (let from = 0; from < count; from += 1000)
      yield Array.from({ length: Math.min(1000, count - from) }, (_, at) => line(from + at)).join('');
    yield tail;
  }
  return pipeline(pieces, ...(file.endsWith('.gz') ? [createGzip()] : []), fs.createWriteStream(file));
}

const node = (name, type, config, body) => ({ name, type, config, body });
const loop = (name, source, body, config) =>
  node(name, 'forEach', { sourceArray: `{{ $node["${source}"].result }}`, ...config }, body);
const mapping = (more) =>
  loop('Each', 'Rows', [
    node('Map', 'set', {
      value: { id: '{{ $item.id }}', label: '{{ upper($item.name) }} <{{ $item.email }}>', ...more },
    }),
  ]);

async function csv(path) {
  await write(path, 'id,name,email,amount\n', (id) => `${id},Name ${id},n${id}@example.com,${id % 977}.50\n`);
  return node('Rows', 'readFile', { path });
}

/** Each makes its files, and gives the nodes of its pipeline. */
const JOBS = {
  csv: async () => [await csv('rows.csv'), mapping()],
  gzip: async () => [await csv('rows.csv.gz'), mapping()],
  async xml() {
    const row = (id) =>
      `<row><id>${id}</id><name>Name ${id}</name><email>n${id}@example.com</email><amount>${id % 977}.50</amount></row>\n`;
    await write('rows.xml', '<rows>\n', row, '</rows>');
    return [node('Rows', 'readFile', { path: 'rows.xml', rows: 'rows.row' }), mapping()];
  },
  async lookUp() {
    // 7919 is prime, so this is each id once, far from the order in which they are asked for.
    await write('prices.csv', 'id,cents,note\n', (at) => `${(at * 7919) % count},${at},Note ${at}\n`);
    return [
      node('Table', 'readFile', { path: 'prices.csv' }),
      node('Prices', 'set', { value: '{{ keyBy($node["Table"].result, .id) }}' }),
      await csv('rows.csv'),
      mapping({ cents: '{{ $node["Prices"].result[$item.id].cents }}' }),
    ];
  },
  files() {
    const url = 'sqlite:stock.db';
    fs.mkdirSync('inbox');
    for (let at = 0; at < count; at++) fs.writeFileSync(`inbox/${at}.csv`, `sku\na${at}\nb${at}\n`);
    const body = [
      node('Rows', 'readFile', { path: '{{ $file.path }}' }),
      loop('Each row', 'Rows', [node('Insert', 'bulkInsert', { url, table: 'stock', row: '{{ $item }}' })]),
      node('Move', 'moveFile', { from: '{{ $file.path }}', to: 'done/' }),
    ];
    return [
      node('Table', 'sql', { url, query: 'create table stock (sku text primary key)' }),
      node('Files', 'listFiles', { path: 'inbox/*.csv' }),
      loop('Each', 'Files', body, { itemName: 'file' }),
    ];
  },
};

const nodes = await JOBS[job]();
const client = await connect({ home: 'home' });
const run = async (pipelineNodes) => (await client.start({ name: job, nodes: pipelineNodes })).result();
// This starts the worker, whose start-up the cold start measures.
await run([node('One', 'set', { value: 1 })]);
const seconds = await secondsOf(async () => {
  const { output, error } = await run(nodes);
  assert.equal(output?.successCount, count, error);
});
if (job === 'files') assert.equal(fs.readdirSync('done').length, count);
const peak = process.resourceUsage().maxRSS / 1024;
await client.close();
process.send({ seconds, peak }, () => process.exit());
