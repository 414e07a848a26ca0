// One job over a CSV file, in a fresh process so that its peak memory is its own. It runs in a scratch folder.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import Database from 'libsql';
import Papa from 'papaparse';
import { sdkOf } from './builds.mjs';
import { median, secondsOf } from './measure.mjs';

const [job, file, rowsText, build] = process.argv.slice(2);
const rows = Number(rowsText);
const TABLE = 'create table people (id text, label text)';
const mapped = { id: '{{ $item.id }}', label: '{{ upper($item.name) }} <{{ $item.email }}>' };
const map = ({ id, name, email }) => ({ id, label: `${name.toUpperCase()} <${email}>` });

function parse(onRows) {
  return new Promise((complete, error) =>
    Papa.parse(fs.createReadStream(file, 'utf8'), {
      header: true,
      skipEmptyLines: true,
      chunk: ({ data }) => onRows(data),
      complete,
      error,
    }),
  );
}

/** Starts the worker, whose start-up the cold start measures. */
async function warmUp(client) {
  const nodes = [{ name: 'One', type: 'set', config: { value: 1 } }];
  await (await client.start({ name: 'warm-up', nodes })).result();
}

async function fanfold(node, config, failures = 0) {
  const client = await sdkOf(build).connect({ home: 'home' });
  try {
    await warmUp(client);
    const nodes = [
      { name: 'Rows', type: 'readFile', config: { path: file } },
      {
        name: 'Each',
        type: 'forEach',
        config: { sourceArray: '{{ $node["Rows"].result }}', ...config },
        body: [{ name: 'Map', ...node }],
      },
    ];
    let run;
    const seconds = await secondsOf(async () => {
      run = await client.start({ name: 'rows', nodes }, { id: 'rows' });
      const { output, error } = await run.result();
      assert.deepEqual([output?.successCount, output?.errorCount], [rows - failures, failures], error);
    });
    const { maxRSS } = process.resourceUsage();
    const lookUp = async (indexes) => {
      const times = [];
      for (const index of indexes)
        times.push(await secondsOf(async () => assert.equal((await run.item('Map', index)).index, index)));
      return median(times);
    };
    const near = (share) => [0, 1, 2, 3, 4].map((step) => Math.floor(rows * (share + step / 50)));
    return {
      seconds,
      maxRSS,
      earlyItemSeconds: await lookUp(near(0)),
      lateItemSeconds: await lookUp(near(0.9)),
    };
  } finally {
    await client.close();
  }
}

/** Does something with the run that an earlier job left. */
async function reading(read, prepare) {
  const client = await sdkOf(build).connect({ home: 'home' });
  try {
    await prepare?.(client);
    const seconds = await secondsOf(async () => read(await client.run('rows')));
    return { seconds, maxRSS: process.resourceUsage().maxRSS };
  } finally {
    await client.close();
  }
}

function findingTheLast(filter) {
  return reading(async (run) => {
    const found = [];
    for await (const { index } of run.items('Each', filter)) found.push(index);
    assert.deepEqual(found, [rows - 1]);
  });
}

const itemKey = '{{ $item.id }}';
const FAILURES = Math.ceil(rows / 100);

const JOBS = {
  keyed() {
    const node = { type: 'fail', config: { message: 'no {{ $key }}' }, when: '{{ $index % 100 == 0 }}' };
    return fanfold(node, { itemKey, errorMode: 'continue' }, FAILURES);
  },
  oneFails() {
    const node = { type: 'fail', config: { message: 'no' }, when: `{{ $index == ${Math.floor(rows / 2)} }}` };
    return fanfold(node, { errorMode: 'continue' }, 1);
  },
  retry: () =>
    reading(async (run) => {
      const { output, error } = await (await run.retry()).result();
      assert.deepEqual([output?.successCount, output?.errorCount], [rows - 1, 1], error);
    }, warmUp),
  key: () => findingTheLast({ key: `${rows - 1}` }),
  where: () => findingTheLast({ where: `item.email == "n${rows - 1}@example.com"` }),
  errors: () => reading(async (run) => assert.equal((await run.errors())[0].count, FAILURES)),
  keepLast: () => fanfold({ type: 'set', config: { value: mapped } }, { itemKey, onDuplicate: 'keepLast' }),
  set: () => fanfold({ type: 'set', config: { value: mapped } }, { resultMode: 'all' }),
  javascript() {
    const code = 'return { id: $item.id, label: `${$item.name.toUpperCase()} <${$item.email}>` };';
    return fanfold({ type: 'javascript', config: { code } }, { resultMode: 'all', concurrency: 32 });
  },
  bulkInsert() {
    new Database('people.db').exec(TABLE);
    return fanfold({ type: 'bulkInsert', config: { url: 'sqlite:people.db', table: 'people', row: mapped } });
  },
  async plainMap() {
    const output = fs.createWriteStream('mapped.jsonl');
    const seconds = await secondsOf(async () => {
      await parse((page) => output.write(page.map((row) => `${JSON.stringify(map(row))}\n`).join('')));
      await once(output.end(), 'finish');
    });
    return { seconds };
  },
  async plainInsert() {
    const database = new Database('people.db');
    database.exec(TABLE);
    const insert = database.prepare('insert into people values (?, ?)');
    const seconds = await secondsOf(async () => {
      database.exec('begin');
      await parse((page) => page.map(map).forEach(({ id, label }) => insert.run(id, label)));
      database.exec('commit');
    });
    return { seconds };
  },
};

process.send(await JOBS[job](), () => process.exit());
