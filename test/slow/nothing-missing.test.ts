import { once } from 'node:events';
import http from 'node:http';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { onCluster, until } from '../support/fanfold';
import { DISPATCHES, each, resultOf, send, step } from '../support/pipelines';

// The promise of a job that runs by itself: whatever befalls its runs, no item goes missing while they show green.

const KEYS = 12;
const SEED = Number(process.env.SEED ?? 1);

/** A feed of changes, and a sink that keeps the highest version of each key. */
class World {
  readonly source = new Map<number, number>();
  readonly sink = new Map<number, number>();
  /** By run: the source as it was when that run first read it. */
  readonly seen = new Map<string, Map<number, number>>();
  failing = new Set<number>();
  /** The run whose items get no answer for now, and those that wait. */
  holding?: { run: string; waiting: (() => void)[] };
  private version = 0;

  readonly server = http.createServer((request, response) => {
    this.answer(request).then(
      ([status, body]) =>
        response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
      () => response.destroy(),
    );
  });

  change(keys: number[]) {
    for (const key of keys) this.source.set(key, ++this.version);
  }

  release() {
    for (const release of this.holding?.waiting ?? []) release();
    this.holding = undefined;
  }

  /** The keys of which the sink lacks the version in this source, or a later one. */
  missingOf(source: Map<number, number>) {
    return [...source].filter(([key, version]) => (this.sink.get(key) ?? 0) < version).map(([key]) => key);
  }

  private async answer(request: http.IncomingMessage): Promise<[number, unknown]> {
    const { run, since, id, version } = (await json(request)) as any;
    if (request.url === '/changes') {
      if (!this.seen.has(run)) this.seen.set(run, new Map(this.source));
      return [200, [...this.source].filter(([, at]) => at > since).map(([id, version]) => ({ id, version }))];
    }
    const { holding } = this;
    if (holding && holding.run === run) await new Promise<void>((resolve) => holding.waiting.push(resolve));
    if (this.failing.has(id) || request.socket.destroyed) return [422, {}];
    this.sink.set(id, Math.max(version, this.sink.get(id) ?? 0));
    return [200, {}];
  }
}

function job(url: string, dispatch: string) {
  const call = (name, method, path, body, more?) =>
    step(name, 'http', { method, url: url + path, body: { run: '{{ $execution.id }}', ...body } }, more);
  return {
    name: 'sync',
    state: { since: 0 },
    nodes: [
      call('Changes', 'POST', '/changes', { since: '{{ $state.since }}' }, { settings: { readOnly: true } }),
      each(
        resultOf('Changes'),
        { itemKey: '{{ $item.id }}', carryOver: true, errorMode: 'continue', concurrency: 2, dispatch },
        [call('Save', 'PUT', '/sink', { id: '{{ $item.id }}', version: '{{ $item.version }}' })],
      ),
      step('Mark', 'setState', {
        values: { since: '{{ max(pluck($node["Changes"].result, "version")) ?? $state.since }}' },
      }),
    ],
  };
}

const keys = (minLength: number) => fc.array(fc.nat(KEYS - 1), { minLength, maxLength: 4 });
const EVENTS = [...Array(4).fill(['plain', 'trial', 'stop', 'overlap', 'retry']).flat(), 'crash', 'crash'];
const tick = fc.record({
  changes: keys(1),
  laterChanges: keys(0),
  failing: keys(0),
  dispatch: fc.constantFrom(...DISPATCHES),
});

test(
  `no item goes missing while runs show green (SEED=${SEED})`,
  onCluster(async (sandbox) => {
    const world = new World();
    await once(world.server.listen(0, '127.0.0.1').unref(), 'listening');
    const url = `http://127.0.0.1:${(world.server.address() as any).port}`;
    let worker = await sandbox.worker();
    const client = await sandbox.connect();
    const endings = new Set<string>();
    let count = 0;

    const start = (dispatch, options = {}) =>
      client.start(job(url, dispatch), { id: `run-${count++}`, ...options });
    /** Starts a run, and waits until an item of it is in flight. */
    async function startHeld(dispatch) {
      world.holding = { run: `run-${count}`, waiting: [] };
      const run = await start(dispatch);
      await until(() => world.holding!.waiting.length, 'an item in flight');
      return run;
    }
    async function end(run) {
      const report = await run.result();
      endings.add(`${report.status} ${report.stateCommitted}`);
      if (report.status === 'completed' && report.stateCommitted)
        expect({ id: run.id, missing: world.missingOf(world.seen.get(report.retryOf ?? run.id)!) }).toEqual({
          id: run.id,
          missing: [],
        });
      return report;
    }

    const [events] = fc.sample(fc.shuffledSubarray(EVENTS, { minLength: EVENTS.length }), {
      seed: SEED,
      numRuns: 1,
    });
    for (const [at, { changes, laterChanges, failing, dispatch }] of fc
      .sample(tick, { seed: SEED, numRuns: events.length })
      .entries()) {
      world.change(changes);
      world.failing = new Set(failing);
      const event = events[at];
      if (event === 'plain') await end(await start(dispatch));
      else if (event === 'trial')
        expect((await end(await start(dispatch, { limit: 1 }))).stateCommitted).toBe(false);
      else if (event === 'retry') {
        world.failing.add(changes[0]);
        const run = await start(dispatch);
        await end(run);
        world.change(laterChanges);
        world.failing = new Set(failing.slice(2));
        // A retry may read the state, which takes a worker, and none can run inside jest.
        await end(await client.run((await sandbox.json('retry', run.id)).id));
      } else {
        const run = await startHeld(dispatch);
        world.change(laterChanges);
        if (event === 'stop') await run.stop().then(() => run.result());
        if (event === 'overlap') await end(await start(dispatch));
        if (event === 'crash') await worker.kill();
        world.release();
        if (event === 'crash') worker = await sandbox.worker();
        expect((await end(run)).stateCommitted).toBe(event === 'crash');
      }
    }

    world.failing.clear();
    expect(await end(await start('auto'))).toMatchObject({ status: 'completed', stateCommitted: true });
    expect(world.sink).toEqual(world.source);
    expect([...endings]).toEqual(expect.arrayContaining(['completed_with_errors true', 'cancelled false']));
    world.server.close().closeAllConnections();
  }),
  600_000,
);

test(
  'carried items outlive their runs and prune, and leave by a retry of the latest run or by --drop',
  onCluster(async (sandbox) => {
    await sandbox.worker();
    const [client, temporal] = [await sandbox.connect(), await sandbox.temporal()];
    const pipeline = sandbox.pipeline([
      each('{{ $trigger.result }}', { itemKey: '{{ $item.id }}', carryOver: true, errorMode: 'continue' }, [
        send('{{ $item }}', { settings: { repeat: 'never' } }),
      ]),
    ]);
    const run = async (id, input) => (await client.start(pipeline, { id, input })).result();
    await run(
      'first',
      ['a', 'b', 'c'].map((id) => ({ id, statuses: [id === 'b' ? 500 : 400] })),
    );
    await temporal.workflowService.deleteWorkflowExecution({
      namespace: temporal.options.namespace,
      workflowExecution: { workflowId: 'first' },
    });
    await until(async () => !(await client.runs()).length, 'the deletion');
    expect((await client.prune({ olderThanMs: 0 })).deleted).toBeGreaterThan(0);

    await run('second', []);
    expect(sandbox.api.sent()).toEqual(['a', 'b', 'c', 'a', 'c']);
    expect((await sandbox.fanfold('state', 'test', '--drop', 'c', '--drop', 'z')).status).toBe(2);
    expect(await sandbox.json('state', 'test', '--drop', 'c')).toMatchObject({ carried: 2 });
    expect(await sandbox.fanfold('retry', 'second')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('carried over'),
    });

    await run('third', []);
    sandbox.api.mended = true;
    expect(await sandbox.json('retry', 'third', '--unknown', 'resend')).toMatchObject({
      exit: 0,
      stateCommitted: true,
    });
    await run('fourth', []);
    expect(sandbox.api.sent().slice(5)).toEqual(['a', 'a', 'b']);
    expect(new Set(sandbox.api.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(3);
  }),
  300_000,
);
