import { until, useWorker } from '../support/fanfold';
import { constant, each, resultOf, send, step } from '../support/pipelines';

const engine = useWorker();
const asks = (name = 'Check', more = {}) => step(name, 'approval', { show: { name } }, more);
const mark = (values) => step('Mark', 'setState', { values });

describe('an approval', () => {
  test.concurrent('takes just one of many answers that race', async () => {
    const { run, api } = await engine.start([asks(), send(resultOf('Check'))]);
    await until(() => run.waitingFor());
    expect(await run.report()).toMatchObject({
      waitingFor: { node: 'Check', show: { name: 'Check' } },
      nodes: { Check: { status: 'running' } },
    });
    const copies = await Promise.all([0, 1, 2, 3, 4, 5].map(() => engine.client.run(run.id)));
    const answers = await Promise.allSettled(copies.map((copy, id) => copy.approve({ input: { id } })));
    const taken = answers.flatMap(({ status }, id) => (status === 'fulfilled' ? [id] : []));
    expect(await run.result()).not.toHaveProperty('waitingFor');
    expect(taken).toHaveLength(1);
    expect(api.sent()).toEqual(taken);
  });

  test.concurrent('fails with the reason of a rejection, and only it is asked again in a retry', async () => {
    const { run, api } = await engine.start([asks('First'), asks('Second'), send(resultOf('First'))]);
    await until(() => run.waitingFor());
    await expect(run.approve({ node: 'Second' })).rejects.toThrow('it is waiting at "First"');
    await run.approve({ input: { id: 1, $fanfold: 'x'.repeat(2000) } });
    await until(() => run.waitingFor());
    await expect(run.reject({ node: 'First' })).rejects.toThrow('approved already');
    expect(await run.reject({ reason: 'too high' })).toBe('Second');
    expect(await run.result()).toMatchObject({
      status: 'failed',
      code: 'REJECTED',
      error: 'Second: rejected: too high',
    });

    const retry = await run.retry();
    await until(() => retry.waitingFor());
    expect(await retry.approve()).toBe('Second');
    expect(await retry.result()).toMatchObject({ status: 'completed' });
    expect(api.calls.map(({ body }) => body)).toEqual([{ id: 1, $fanfold: 'x'.repeat(2000) }]);
  });

  test.concurrent('is ended by a Stop, and skipped by its condition', async () => {
    const { run, api } = await engine.start([asks('Never', { when: false }), asks(), send(1)]);
    await until(() => run.waitingFor());
    await run.stop();
    await expect(run.approve()).rejects.toMatchObject({ code: 'NOT_WAITING' });
    expect(await run.result()).toMatchObject({
      status: 'cancelled',
      nodes: { Never: { status: 'skipped' } },
    });
    expect(api.calls).toEqual([]);
  });
});

describe('state', () => {
  const stateOf = async (name) =>
    (await engine.run([constant('Read', '{{ $state }}')], { name })).report.output;

  test.concurrent('commits the names that are given, but not in a trial or past its size', async () => {
    const more = { name: 'counts', state: { runs: 0, other: { $fanfold: 1 } } };
    const counting = [mark({ runs: '{{ $state.runs + 1 }}' })];
    expect((await engine.run(counting, more)).report.stateCommitted).toBe(true);
    expect((await engine.run(counting, more, { limit: 1 })).report.stateCommitted).toBe(false);
    const half = 'é'.repeat(20_000);
    const { report } = await engine.run([mark({ a: half }), { ...mark({ b: half }), name: 'More' }], more);
    expect(report).toMatchObject({ status: 'failed', code: 'LIMIT', stateCommitted: false });
    expect(await stateOf('counts')).toEqual({ runs: 1, other: { $fanfold: 1 } });
  });

  test.concurrent("in a retry is its first run's, and commits only if no other run has", async () => {
    const nodes = [
      each([{ id: 1 }, { id: 2, statuses: [400] }], { errorMode: 'continue' }, [send()]),
      mark({
        at: '{{ $execution.id }}',
        sent: '{{ $state.sent + $node["End Each"]._metadata.successCount }}',
      }),
    ];
    const more = { name: 'retried', state: { sent: 10 } };
    const [first, second] = await Promise.all([engine.run(nodes, more), engine.run(nodes, more)]);
    expect([first.report.stateCommitted, second.report.stateCommitted]).toEqual([false, false]);
    first.api.mended = second.api.mended = true;
    expect(await (await first.run.retry()).result()).toMatchObject({ stateCommitted: true });
    expect(await (await second.run.retry()).result()).toMatchObject({
      status: 'completed',
      stateCommitted: false,
      warnings: [{ node: 'Mark', message: expect.stringContaining('another run') }],
    });
    expect(await stateOf('retried')).toEqual({ at: first.run.id, sent: 12 });
  });

  test("is no name for a loop's variable", async () => {
    const loop = each(['Ohio'], { itemName: 'state' }, [constant('Name', '{{ $state }}')]);
    await expect(engine.run([loop])).rejects.toThrow(/"state" is a built-in variable/);
  });
});

test.concurrent("a run that Temporal's own client starts is held to the input's schema too", async () => {
  const temporal = await engine.sandbox.temporal();
  const schema = { type: 'object', properties: { days: { type: 'integer', default: 7 } } };
  const pipeline = engine.sandbox.pipeline([constant('Input', '{{ $trigger.result }}')], { input: schema });
  const execute = (workflowId, input) =>
    temporal.workflow.execute('runPipeline', {
      workflowId,
      taskQueue: 'fanfold',
      args: [{ pipeline, input }],
    });
  expect(await execute('defaults', undefined)).toMatchObject({ output: { days: 7 } });
  await expect(execute('misfit', { days: 'x' })).rejects.toMatchObject({
    cause: { type: 'INVALID', message: expect.stringContaining('days must be integer') },
  });
});
