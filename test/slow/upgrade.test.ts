import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Client, Run } from '../../src';
import { Api } from '../support/api';
import { PROJECT, Sandbox, inSandbox, until, type Command } from '../support/fanfold';
import { DISPATCHES, all, each, range, send, step } from '../support/pipelines';

// Each release starts runs and is killed. Today's code finishes, reads and retries them.

const RELEASES = ['f585fb3', '7eec68b'];
jest.setTimeout(240_000);

function built(commit: string) {
  const build = [path.join(PROJECT, 'scripts/build-release.mjs'), commit];
  return execFileSync(process.execPath, build, { encoding: 'utf8', stdio: 'pipe' }).trim();
}
const commandOf = (commit: string) => path.join(built(commit), 'dist/cli/main.js');

interface Started {
  api: Api;
  run: Run;
  dispatch: string;
}

interface Situation {
  /** Each sends the ids from 0 to `total` - 1. */
  total: number;
  loop(dispatch: string): object;
  /** Whether the release has brought the run to where it is to be killed. */
  isReached(started: Started): unknown;
  /** With today's worker, while the API still behaves as it did. */
  goOn(started: Started): Promise<void>;
}

const CONCURRENCY = 2;
const items = (total: number, more: (id: number) => object) =>
  range(total).map((id) => ({ id, ...more(id) }));
const loopOver = (source: unknown, dispatch: string, config: object = {}, body: object[] = [send()]) =>
  each(source, { dispatch, concurrency: CONCURRENCY, resultMode: 'all', ...config }, body);
const succeeded = async (run: Run) => (await run.report()).nodes.Each?.items?.succeeded;
const sentIds = async (run: Run) => (await all(run.results('Each'))).map((entry: any) => entry.Send.id);

async function finish({ api, run }: Started, expected: object = { status: 'completed' }) {
  api.mended = true;
  api.release();
  expect(await run.result()).toMatchObject(expected);
}

/** Item 3 was refused. It alone is sent again, and the retry's result covers both runs. */
async function repair({ api, run }: Started, total: number) {
  expect(await all(run.items('Send', { status: 'failed' }))).toMatchObject([{ index: 3, code: 'HTTP_400' }]);
  const before = api.calls.length;
  const retry = await run.retry();
  expect(await retry.result()).toMatchObject({ status: 'completed', retryOf: run.id });
  expect([api.sent().slice(before), await sentIds(retry)]).toEqual([[3], range(total)]);
}

const SITUATIONS: Record<string, Situation> = {
  'in mid-loop': {
    total: 10,
    loop: (dispatch) =>
      loopOver(
        items(10, (id) => ({ hang: id >= 5, statuses: [id === 3 ? 400 : 200] })),
        dispatch,
        { errorMode: 'continue' },
        [send(), step('Write', 'writeFile', { path: `${dispatch}.jsonl`, value: '{{ $item.id }}' })],
      ),
    isReached: ({ api }) => api.calls.length === 5 + CONCURRENCY,
    async goOn(started) {
      // Whether or not the refusal was recorded before the kill, item 3 must stay refused for now.
      const ending = started.run.result();
      await until(async () => (started.api.release(), !(await started.run.isOpen())));
      expect(await ending).toMatchObject({ output: { successCount: 9, errorCount: 1 } });
      started.api.mended = true;
      await repair(started, 10);
      expect(cluster.read(`${started.dispatch}.jsonl`)).toBe(`${range(10).join('\n')}\n`);
    },
  },
  'backing off': {
    total: 4,
    loop: (dispatch) =>
      loopOver(
        items(4, (id) => ({ statuses: [id === 1 ? 503 : 200] })),
        dispatch,
        {
          errorMode: 'continueWithRetry',
          itemRetryConfig: { maxAttempts: 100, initialDelayMs: 3000, maxDelayMs: 3000 },
        },
      ),
    isReached: async ({ api, run }) =>
      api.sent().filter((id) => id === 1).length > 1 && (await succeeded(run)) === 3,
    async goOn(started) {
      await finish(started);
      expect(await sentIds(started.run)).toEqual(range(4));
      // The release's chunks kept an item's attempts in memory only.
      const least = started.dispatch === 'chunk' ? 1 : 2;
      expect((await started.run.item('Each', 1))!.attemptCount).toBeGreaterThanOrEqual(least);
    },
  },
  paused: {
    total: 5,
    loop: (dispatch) =>
      loopOver(
        items(5, (id) => ({ hang: id < CONCURRENCY })),
        dispatch,
      ),
    isReached: ({ api }) => api.calls.length === CONCURRENCY,
    async goOn(started) {
      await sleep(3000);
      expect([started.api.calls.length, (await started.run.report()).paused]).toEqual([CONCURRENCY, true]);
      await started.run.resume();
      await finish(started);
      expect(started.api.sent().sort()).toEqual(range(5));
    },
  },
  'rate-limited': {
    total: 9,
    loop: (dispatch) =>
      loopOver(
        items(9, (id) => ({ hang: id >= 2 })),
        dispatch,
        { rateLimit: { perSecond: 2 } },
      ),
    isReached: ({ api }) => api.calls.length === 2 + CONCURRENCY,
    async goOn(started) {
      await finish(started);
      // Five items had yet to start, which takes 2 s at this rate. Load can delay the first of them.
      const times = started.api.calls.filter(({ body }) => body.id >= 4).map(({ at }) => at);
      expect(times.at(-1)! - times[0]).toBeGreaterThan(1000);
    },
  },
  'inside a child': {
    total: 9,
    loop(dispatch) {
      const groups = range(3).map((group) => range(3).map((at) => ({ id: 3 * group + at, hang: at === 1 })));
      const inner = { ...loopOver('{{ $item }}', dispatch, { concurrency: 1 }), name: 'Inner' };
      return loopOver(groups, 'child', {}, [inner]);
    },
    isReached: ({ api }) => api.calls.length === 2 * CONCURRENCY,
    async goOn(started) {
      await finish(started);
      expect((await all(started.run.items('Send'))).map(({ path }) => 3 * path![0] + path![1])).toEqual(
        range(9),
      );
    },
  },
  'ended without an answer': {
    total: 3,
    loop: (dispatch) =>
      loopOver(
        items(3, (id) => ({ statuses: [id === 1 ? 504 : 200] })),
        dispatch,
        { errorMode: 'continue' },
      ),
    isReached: async ({ run }) => !(await run.isOpen()),
    async goOn({ api, run }) {
      // Under today's default, no retry would send it again by itself.
      expect((await (await run.retry()).result()).status).toBe('completed_with_errors');
      api.mended = true;
      expect((await (await run.retry()).result()).status).toBe('completed');
      expect(api.sent().sort()).toEqual([0, 1, 1, 1, 2]);
    },
  },
  'ended with failures': {
    total: 5,
    loop: (dispatch) =>
      loopOver(
        items(5, (id) => ({ statuses: [id === 3 ? 400 : 200] })),
        dispatch,
        { errorMode: 'continue' },
      ),
    isReached: async ({ run }) => !(await run.isOpen()),
    async goOn(started) {
      await finish(started, { status: 'completed_with_errors', output: { successCount: 4 } });
      expect(await sentIds(started.run)).toEqual([0, 1, 2, 4]);
      expect((await all(started.run.watch())).at(-1)).toEqual({
        type: 'end',
        status: 'completed_with_errors',
      });
      await repair(started, 5);
    },
  },
};

const CASES = Object.keys(SITUATIONS).flatMap((name) => DISPATCHES.map((dispatch) => [name, dispatch]));
let cluster: Sandbox;

describe.each(RELEASES)('on a cluster, after %s', (commit) => {
  const started = new Map<string, Started>();
  let client: Client;
  let worker: Command;

  /** Runs a function's body with the release's own `client`, and `given`. */
  function withReleasedClient(body: string, given: unknown) {
    const script = `require(${JSON.stringify(built(commit))}).connect().then(async (client) => {
      const given = JSON.parse(process.argv[1]);
      ${body}
      await client.close();
    })`;
    const options = { cwd: cluster.folder, env: cluster.env };
    return promisify(execFile)(process.execPath, ['-e', script, JSON.stringify(given)], options);
  }

  beforeAll(async () => {
    cluster = await Sandbox.onCluster();
    client = await cluster.connect();
    const released = await cluster.using(commandOf(commit), () => cluster.worker());
    const runs = await Promise.all(
      CASES.map(async ([name, dispatch]) => ({
        name,
        dispatch,
        id: `${name} ${dispatch}`,
        api: await Api.start(),
      })),
    );
    await withReleasedClient(
      'for (const [id, pipeline] of given) await client.start(pipeline, { id });',
      runs.map(({ name, dispatch, id, api }) => [
        id,
        cluster.pipeline([SITUATIONS[name].loop(dispatch)], {}, api),
      ]),
    );
    for (const { name, dispatch, id, api } of runs) {
      started.set(id, { api, dispatch, run: await client.run(id) });
      await until(() => SITUATIONS[name].isReached(started.get(id)!), `the release to get "${id}" under way`);
    }

    const toPause = DISPATCHES.map((dispatch) => `paused ${dispatch}`);
    await withReleasedClient('for (const id of given) await (await client.run(id)).pause();', toPause);
    await sleep(3000);
    for (const { api, run } of toPause.map((id) => started.get(id)!)) {
      api.release();
      await until(async () => (await succeeded(run)) === CONCURRENCY);
    }

    await released.kill();
    worker = await cluster.worker();
  });

  afterAll(async () => {
    for (const { api } of started.values()) api.close();
    await cluster?.close();
  });

  /** Only the loops of the first release are taken over. Any other history that does not replay is a fault. */
  async function unlessRefused(work: Promise<void>) {
    let isDone = false;
    const refusal = () =>
      commit === RELEASES[0] ? undefined : /.*(nondetermin|TMPRL1100).*/i.exec(worker.stderr)?.[0];
    work.finally(() => (isDone = true)).catch(() => {});
    await until(() => isDone || refusal(), 'the run');
    expect(refusal()).toBeUndefined();
    await work;
  }

  test.concurrent.each(CASES)('a run that is %s (%s)', async (name, dispatch) => {
    const { total, goOn } = SITUATIONS[name];
    const { api } = started.get(`${name} ${dispatch}`)!;
    await unlessRefused(goOn(started.get(`${name} ${dispatch}`)!));

    const keysOf = (id: number) =>
      new Set(
        api.calls.filter(({ body }) => body.id === id).map(({ headers }) => headers['idempotency-key']),
      );
    expect(range(total).map((id) => keysOf(id).size)).toEqual(Array(total).fill(1));
    expect(new Set(api.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(total);
    const unrefused = api.calls.filter(({ body }) => !(body.statuses?.[0] >= 400)).map(({ body }) => body.id);
    expect(unrefused.length - new Set(unrefused).size).toBeLessThanOrEqual(2 * CONCURRENCY);
  });
});

test.each(RELEASES)(
  'a run in the embedded home of %s is listed, and resumed',
  inSandbox(async (sandbox, commit: string) => {
    const file = sandbox.file([
      each(
        items(4, (id) => ({ hang: id === 2 })),
        {},
        [send()],
      ),
    ]);
    const first = sandbox.using(commandOf(commit), () => sandbox.start('run', file, '--id', 'old'));
    await until(() => sandbox.api.calls.length === 3 || first.child.exitCode !== null);
    await first.kill();
    const client = await sandbox.connect();
    await until(async () => (await client.runs()).length);
    expect(await client.runs()).toMatchObject([{ id: 'old', noWorker: true, items: { succeeded: 2 } }]);
    sandbox.api.mended = true;
    const resumed = sandbox.start('resume', 'old', '--json');
    expect(await resumed.json()).toMatchObject({ exit: 0, output: { successCount: 4 } });
    expect(resumed.stderr).not.toMatch(/nondetermin|error/i);
    expect(sandbox.api.sent()).toEqual([0, 1, 2, 2, 3]);
  }),
);

test.each(RELEASES)(
  'a buffer and a schedule of %s go on',
  inSandbox(async (sandbox, commit: string) => {
    const released = (...args: string[]) => sandbox.using(commandOf(commit), () => sandbox.json(...args));
    const file = sandbox.file([step('Buffer', 'buffer', { value: '{{ $trigger.result }}', maxCount: 2 })]);
    const worker = await sandbox.using(commandOf(commit), () => sandbox.worker());
    await released('run', file, '--input', '"old"');
    await worker.kill();
    await released('schedule', 'create', file, '--cron', '0 4 1 1 *', '--input', '"old"');
    expect((await sandbox.json('schedule', 'list'))[0]).toMatchObject({ id: 'test' });

    await sandbox.worker();
    const { schedule, workflow } = await sandbox.temporal();
    await schedule.getHandle('test').trigger();
    const actions = async () => (await schedule.getHandle('test').describe()).info.recentActions;
    await until(async () => (await actions()).length);
    const report = await workflow.getHandle((await actions())[0].action.workflow.workflowId).result();
    expect(JSON.stringify(report.output)).toContain('["old","old"]');
  }, Sandbox.onCluster),
);

test(
  'the state, the carried items and the token of 7eec68b go on',
  inSandbox(async (sandbox) => {
    const spent: unknown[] = [];
    const tokens = http.createServer(async (request, response) => {
      const count = spent.push(new URLSearchParams(await text(request)).get('refresh_token'));
      const grant = {
        access_token: `access-${count}`,
        refresh_token: `refresh-${count}`,
        token_type: 'Bearer',
      };
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ ...grant, expires_in: 1 }));
    });
    await once(tokens.listen(0, '127.0.0.1').unref(), 'listening');
    const tokenUrl = `http://127.0.0.1:${(tokens.address() as AddressInfo).port}`;
    sandbox.env.FANFOLD_SECRET_CRM = 'refresh-0';
    const auth = {
      type: 'oauth2',
      tokenUrl,
      clientId: 'etl',
      clientSecret: 'not a secret',
      refreshToken: '{{ $secret.CRM }}',
    };
    const call = step('Send', 'http', { connection: 'crm', method: 'POST', url: '/', body: '{{ $item }}' });
    const policy = { itemKey: '{{ $item.id }}', carryOver: true, errorMode: 'continue' };
    const file = sandbox.file(
      [
        each('{{ $state.runs == 0 ? [{id: 1}, {id: 2, statuses: [400, 200]}] : [] }}', policy, [call]),
        step('Count', 'setState', { values: { runs: '{{ $state.runs + 1 }}' } }),
      ],
      { state: { runs: 0 }, connections: { crm: { url: sandbox.api.url, auth } } },
    );
    await sandbox.using(commandOf('7eec68b'), () => sandbox.json('run', file));
    expect(await sandbox.json('state', 'test')).toMatchObject({ values: { runs: 1 }, carried: 1 });
    expect(await sandbox.json('run', file)).toMatchObject({ status: 'completed' });
    expect(await sandbox.json('state', 'test')).toMatchObject({ values: { runs: 2 }, carried: 0 });

    const [, before, after] = sandbox.api.calls.map(({ headers }) => headers);
    expect([sandbox.api.sent(), after['idempotency-key']]).toEqual([[1, 2, 2], before['idempotency-key']]);
    expect(spent).toEqual(range(Math.max(2, spent.length)).map((count) => `refresh-${count}`));
  }),
);
