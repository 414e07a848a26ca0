import { PROJECT, inSandbox, onCluster, until, type Sandbox } from '../support/fanfold';
import { range } from '../support/pipelines';

/** Starts a program that has a `client`, and prints what it returns. No worker can run inside jest. */
function program(sandbox: Sandbox, body: string) {
  const file = sandbox.write(
    'program.cjs',
    `const all = async (values) => { const array = []; for await (const value of values) array.push(value); return array; };
    require(${JSON.stringify(PROJECT)}).connect().then(async (client) => {
      try { console.log(JSON.stringify(await (async () => { ${body} })())); } finally { await client.close(); }
    });`,
  );
  return sandbox.using(file, () => sandbox.start());
}

test(
  'on a cluster with no worker, a second call runs only the failures, and a third nothing',
  onCluster(async (sandbox) => {
    const said = await program(
      sandbox,
      `const rounds = [];
      let isHealed = false;
      function* rows() {
        const row = {};
        for (row.n = 0; row.n < 5; row.n++) yield row;
      }
      for (const source of [rows(), [], []]) {
        const calls = [];
        const run = await client.forEach(source, (row, { index, idempotencyKey }) => {
          calls.push([index, idempotencyKey]);
          row.n *= 10;
          if (index === 3 && !isHealed) throw Object.assign(new Error('busy'), { code: 'BUSY', transient: true });
          return index === 1 ? null : row.n;
        }, { id: 'april', errorMode: 'continueWithRetry', itemRetryConfig: { maxAttempts: 2, initialDelayMs: 1 }, resultMode: 'all' });
        const values = await all(run.results());
        const { id, status, output } = await run.report();
        rounds.push({ id, status, errors: output.errors, values, calls });
        isHealed = true;
      }
      const refusals = await Promise.all([
        client.forEach(7, () => {}),
        client.forEach([], undefined),
        client.forEach([], () => {}, { concurency: 2 }),
        client.forEach([], () => {}, { id: 'a/b' }),
        client.forEach([], () => {}, { carryOver: true }),
        client.forEach((function* () { yield 1; throw new Error('the cursor broke'); })(), () => {}),
      ].map((call) => call.catch((error) => error.message)));
      return { rounds, refusals, ids: (await client.runs()).map(({ id }) => id).sort() };`,
    ).json();

    const [first, second, third] = said.rounds;
    const errors = [{ index: 3, item: { n: 3 }, code: 'BUSY', attemptCount: 2 }];
    expect(first).toMatchObject({
      id: 'april',
      status: 'completed_with_errors',
      errors,
      values: [0, null, 20, 40],
    });
    const whole = { id: 'april-retry-1', status: 'completed', values: [0, null, 20, 30, 40] };
    expect(second).toMatchObject({ ...whole, calls: [first.calls.find(([index]) => index === 3)] });
    expect(third).toMatchObject({ ...whole, calls: [] });
    expect(said.refusals).toEqual(
      [/iterable/, /function/, /concurency/, /slash/, /no carryOver/, /cursor broke/].map(
        expect.stringMatching,
      ),
    );
    expect(said.ids).toEqual(['april', 'april-retry-1']);
  }),
);

test(
  "a command cannot run a dead program's function, but can stop its run",
  inSandbox(async (sandbox) => {
    const sendAll = (then = '') => `
      const send = async (n) => (await fetch('${sandbox.api.url}/send', { method: 'POST', body: JSON.stringify({ n, hang: n === 2 && !process.env.HEALED }) })).status;
      let run = await client.forEach([0, 1, 2, 3], send, { id: 'may', dispatch: 'activity' });
      ${then}
      return run.result();`;
    await sandbox.connect();
    const first = program(sandbox, sendAll());
    await until(() => sandbox.api.calls.length === 3);
    await first.kill();

    expect((await sandbox.fanfold('resume', 'may')).stderr).toMatch(/calls forEach again/);
    expect(await sandbox.json('stop', 'may')).toMatchObject({
      status: 'cancelled',
      nodes: { Each: { items: { succeeded: 2, failed: 0 } } },
    });
    expect(await sandbox.fanfold('retry', 'may')).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/Run that program again/),
    });

    sandbox.env.HEALED = '1';
    expect(await program(sandbox, sendAll()).json()).toMatchObject({
      id: 'may-retry-1',
      status: 'failed',
      output: { errors: [{ index: 2, code: 'UNKNOWN_OUTCOME' }] },
    });
    expect(sandbox.api.calls).toHaveLength(3);

    const settle = `run = await run.retry({ unknown: 'resend' });`;
    expect(await program(sandbox, sendAll(settle)).json()).toMatchObject({ status: 'completed' });
    expect(sandbox.api.calls.map(({ body }) => body.n)).toEqual([...range(3), 2, 3]);
  }),
);

test(
  'itemKey and inOrderBy may be functions, and repeat and readOnly say what may be called again',
  onCluster(async (sandbox) => {
    const said = await program(
      sandbox,
      `const rows = Array.from({ length: 3000 }, (_, n) => ({ n, at: new Date(n % 2), pad: 'x'.repeat(50) }));
      const [busy, overlaps] = [new Set(), []];
      const run = await client.forEach(rows, async ({ n, at }) => {
        if (busy.has(at)) overlaps.push(n);
        busy.add(at);
        await new Promise(setImmediate);
        busy.delete(at);
      }, { concurrency: 8, dispatch: 'chunk', readOnly: true, itemKey: ({ n }, index) => 'k' + (n + index), inOrderBy: (row) => row.at.slice(20) });
      const { status } = await run.result();
      const [codes, ids] = [[], []];
      for (const options of [{}, { readOnly: true }, { repeat: 'always' }]) {
        const lost = await client.forEach([1], () => { throw Object.assign(new Error('lost'), { code: 'TIMEOUT' }); }, options);
        await lost.result();
        codes.push((await lost.item('Each', 0)).code);
        ids.push(lost.id);
      }
      let calls = 0;
      const unsettled = await client.forEach([], () => calls++, { id: ids[0] });
      const settled = await (await unsettled.retry({ unknown: 'resend' })).result();
      return { status, overlaps, key: (await run.item('Each', 2999)).key, codes, settled: settled.status, calls };`,
    ).json();
    expect(said).toMatchObject({
      status: 'completed',
      overlaps: [],
      key: 'k5998',
      codes: ['UNKNOWN_OUTCOME', 'TIMEOUT', 'TIMEOUT'],
      settled: 'completed',
      calls: 1,
    });
  }),
);

test(
  'steps that share a name and overlap keep their records, and none that got no answer is forgotten',
  onCluster(async (sandbox) => {
    const said = await program(
      sandbox,
      `const once = async (work, options) => (await client.forEach([1], work, options)).result();
      const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
      const sent = [];
      const line = (n) => sent.push(n) > 1 ? pause(50) : Promise.reject(Object.assign(new Error('busy'), { transient: true }));
      const chain = async (step, n) => {
        await step('reserve', () => step('reserve', () => pause(n === 1 ? 150 : 0)));
        await step('line', () => line(n));
      };
      const policy = { errorMode: 'continueWithRetry', itemRetryConfig: { initialDelayMs: 1 } };
      const { status } = await once((_, { step }) => Promise.all([1, 2].map((n) => chain(step, n))), policy);
      const effects = [];
      const failed = new Set();
      const act = (step, name, of = '', failsFirst) => step(name, () => {
        if (failsFirst && failed.size < failed.add(name).size) throw Object.assign(new Error('busy'), { transient: true });
        effects.push(name + of);
      });
      await once((_, { step }) => Promise.all([...'AB'].map((of) => act(step, 'hold', of, true).then(() => act(step, 'charge', of)))), policy);
      const mixed = await once(async (_, { step }) => {
        let error;
        for (const of of 'CD') await act(step, 'book', of, true).then(() => act(step, 'bill', of)).catch((cause) => (error = cause));
        if (error) throw error;
      }, policy);
      await once(async (_, { step }) => {
        await act(step, 'lock', '', true).catch(() => act(step, 'lock'));
        await act(step, 'debit');
        await act(step, 'tell', '', true);
      }, policy);
      await once(async (_, { step }) => {
        let error;
        for (const name of ['crm', 'erp', 'mail']) await act(step, name, '', name !== 'erp').catch((cause) => (error ??= cause));
        if (error) throw error;
      }, policy);
      await once(async (_, { step }) => {
        await act(step, 'card', '', true).catch(() => act(step, 'invoice'));
        await act(step, 'ship', '', true);
      }, policy);
      const pay = () => Promise.reject(Object.assign(new Error('gateway'), { status: 504 }));
      const reports = [mixed.output.errors[0], await once(pay), await once((_, { step }) => step('pay', pay).catch(() => null))];
      return { status, sent, effects, codes: reports.map(({ code }) => code) };`,
    ).json();
    expect(said).toMatchObject({
      status: 'completed',
      sent: [1, 2, 1],
      effects: [
        ...['holdB', 'chargeB', 'holdA', 'chargeA'],
        ...['bookD', 'billD', 'bookC'],
        ...['lock', 'debit', 'tell'],
        ...['erp', 'mail', 'crm'],
        ...['invoice', 'ship'],
      ],
      codes: ['ALREADY_DONE', 'UNKNOWN_OUTCOME', 'UNKNOWN_OUTCOME'],
    });
  }),
);
