import { runGraph } from '../../../src/engine/graph';
import { node, planOf } from '../pipeline/documents';

/** Runs a node that asks to run again after two minutes, so many times. */
async function polled(times: number, timeout: string) {
  const config = { url: 'http://a', poll: { until: true, every: '2m' } };
  const { graph } = planOf([node('Poll', 'http', config, { settings: { timeout } })]).outline;
  const rounds: boolean[] = [];
  const slept: number[] = [];
  const [run] = await runGraph(
    graph,
    { outputs: {} },
    {
      run: (_, { isAgain = false }) =>
        rounds.push(isAgain) > times
          ? { status: 'completed', output: { result: 'done' } }
          : { status: 'completed', output: { result: null }, holdMs: 120_000, again: true },
      sleep: async (ms) => slept.push(ms) > 0,
      interrupted: () => false,
    },
  );
  return { run, rounds, slept };
}

test('a node that asks to run again gives its last result', async () => {
  expect(await polled(2, '5m')).toEqual({
    run: { status: 'completed', output: { result: 'done' }, durationMs: 240_000 },
    rounds: [false, true, true],
    slept: [120_000, 120_000],
  });
});

test('its waits together end at its timeout, or before they fill a history', async () => {
  expect(await polled(9, '5m')).toMatchObject({
    run: { error: { code: 'TIMEOUT' } },
    slept: [120_000, 120_000, 60_000],
  });
  expect(await polled(Infinity, '30d')).toMatchObject({ run: { error: { code: 'LIMIT' } } });
});
