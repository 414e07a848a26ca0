import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'libsql';

const RESENDING = { errorMode: 'continueWithRetry' };

/** `bound` is what one fault may leave unknown. Each run takes about ten seconds, so faults also meet starts and commits. */
export const LOOPS = [
  { name: 'chunk', items: 800, ms: 100, bound: 16, config: { dispatch: 'chunk', concurrency: 8 } },
  {
    name: 'window',
    items: 800,
    ms: 100,
    bound: 40,
    config: { dispatch: 'chunk', concurrency: 8, crashWindow: 40, ...RESENDING },
  },
  {
    name: 'workers',
    items: 3000,
    ms: 100,
    bound: 48,
    config: { dispatch: 'chunk', concurrency: 24, workers: 3, errorMode: 'continue' },
  },
  { name: 'activity', items: 120, ms: 300, bound: 4, config: { dispatch: 'activity', concurrency: 4 } },
  { name: 'child', items: 30, ms: 400, bound: 2, config: { dispatch: 'child', concurrency: 2 } },
];

/**
 * Charges each repeat to a fault that was at work between its two requests, and gives the number left over.
 * Taking the repeats by their ends, and for each the earliest fault with room, leaves the fewest.
 */
function unexplained(repeats, faults, charged, bound) {
  return repeats.filter(({ from, to }) => {
    const fault = faults.find(
      (fault) => fault.from <= to && from <= fault.to && (charged.get(fault) ?? 0) < bound,
    );
    if (fault) charged.set(fault, (charged.get(fault) ?? 0) + 1);
    return !fault;
  }).length;
}

/** The server may be down just then. Starting an id again starts no second run. */
async function persistently(call) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await call();
    } catch (error) {
      if (error.findings || attempt === 20) throw error;
      await sleep(500);
    }
  }
}

async function linesOf(run, filter) {
  const lines = [];
  for await (const line of run.items('Each', filter)) lines.push(line);
  return lines;
}

/** Runs one kind of loop again and again, against an API of its own, and checks each run as it ends. */
export class Series {
  counts = { runs: 0, retries: 0, items: 0, repeats: 0 };
  /** Counts each item once. */
  itemsSent = 0;
  runId = '';
  hasEnded = false;
  error;
  #isLast = false;
  /** By run, and then by item: the key and the time of its latest request. The API ignores keys, so each took effect. */
  #sent = new Map();
  #repeats = [];
  #changedKeys = [];
  #charged = new Map();

  constructor(loop, surroundings) {
    Object.assign(this, loop, surroundings);
  }

  static async start(loop, surroundings) {
    const series = new Series(loop, surroundings);
    // A killed worker leaves requests half sent.
    const api = http.createServer((request, response) => series.#answer(request, response).catch(() => {}));
    await once(api.listen(0, '127.0.0.1'), 'listening');
    series.#runAll(`http://127.0.0.1:${api.address().port}`).then(
      () => (series.hasEnded = true),
      (error) => (series.error = new Error(`${series.runId}: ${error.message}`)),
    );
    return series;
  }

  /** The run under way is the last. */
  finish() {
    this.#isLast = true;
  }

  async #answer(request, response) {
    const { run, id } = await json(request);
    const call = { key: request.headers['idempotency-key'], at: performance.now() };
    const earlier = this.#sent.get(run).get(id);
    this.#sent.get(run).set(id, call);
    if (earlier) this.#repeats.push({ id, from: earlier.at, to: call.at });
    else this.itemsSent++;
    if (earlier && earlier.key !== call.key) this.#changedKeys.push(id);
    await sleep(this.ms);
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ id }));
  }

  async #runAll(url) {
    while (!this.#isLast) {
      const id = (this.runId = `${this.name}-${this.counts.runs + 1}`);
      this.#sent.set(id, new Map());
      const database = new Database(path.join(this.folder, `${id}.db`));
      database.exec('create table done (id integer)');
      database.close();
      let run = await persistently(() => this.client.start(this.#pipeline(id, url), { id }));
      for (let round = 1; await this.#isLeftUnknown(run); round++) {
        const [latest, next] = [run, `${id}-retry-${round}`];
        run = await persistently(() =>
          this.client.run(next).catch(() => latest.retry({ unknown: 'resend' })),
        );
        this.counts.retries++;
      }
      this.#check(id, await run.result(), await linesOf(run, { resent: true }));
    }
  }

  #pipeline(run, url) {
    const echoed = '{{ $node["Send"].result.id }}';
    const body = [
      { name: 'Send', type: 'http', config: { method: 'POST', url, body: { run, id: '{{ $item }}' } } },
      { name: 'Write', type: 'writeFile', config: { path: `${run}.jsonl`, value: echoed } },
      {
        name: 'Insert',
        type: 'bulkInsert',
        config: { url: `sqlite:${run}.db`, table: 'done', row: { id: echoed } },
      },
    ];
    const config = { sourceArray: `{{ 0..${this.items - 1} }}`, ...this.config };
    return { name: this.name, nodes: [{ name: 'Each', type: 'forEach', config, body }] };
  }

  /** An item may fail only for a write that got no answer, and is then listed. None is sent again but by a policy. */
  async #isLeftUnknown(run) {
    const { status, error, nodes, retryOf } = await run.result();
    if (!retryOf && this.config.errorMode !== RESENDING.errorMode)
      assert.deepEqual(this.#repeats, [], 'writes were sent again that nobody had allowed');
    if (status === 'completed') return false;
    const failed = await linesOf(run, { status: 'failed' });
    assert.deepEqual([...new Set(failed.map(({ code }) => code))], ['UNKNOWN_OUTCOME'], error);
    if (this.config.errorMode)
      assert.equal(
        nodes.Each.items.succeeded + failed.length,
        this.items,
        'items are neither done nor listed',
      );
    return true;
  }

  #check(id, { status, error, output }, resent) {
    const all = Array.from({ length: this.items }, (_, at) => at);
    assert.deepEqual(
      { status, error, succeeded: output?.successCount },
      { status: 'completed', error: undefined, succeeded: this.items },
    );

    const keys = new Set([...this.#sent.get(id).values()].map(({ key }) => key));
    assert.equal(keys.size, this.items, `the API saw ${keys.size} keys for ${this.items} items`);
    assert.deepEqual(this.#changedKeys, [], `items were repeated under other keys: ${this.#changedKeys}`);
    const repeats = this.#repeats.splice(0);
    const silent = repeats.filter(({ id }) => !resent.some(({ index }) => index === id));
    assert.deepEqual(silent, [], 'writes took effect twice, and are not reported as resent');
    const excess = unexplained(repeats, this.faults, this.#charged, this.bound);
    assert.equal(excess, 0, `${excess} of ${repeats.length} repeats are beyond ${this.bound} for each fault`);

    const file = fs.readFileSync(path.join(this.folder, `${id}.jsonl`), 'utf8');
    assert.equal(file, `${all.join('\n')}\n`, `${id}.jsonl does not have each item once, in order`);
    const database = new Database(path.join(this.folder, `${id}.db`));
    const rows = database.prepare('select id from done order by id').all();
    database.close();
    assert.deepEqual(
      rows.map((row) => row.id),
      all,
      `${id}.db does not have each item once`,
    );

    this.counts.runs++;
    this.counts.items += this.items;
    this.counts.repeats += repeats.length;
  }
}
