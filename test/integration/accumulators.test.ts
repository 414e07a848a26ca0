import { setTimeout as sleep } from 'node:timers/promises';
import { alone, feeding, heldIn } from '../support/accumulators';
import { useWorker } from '../support/fanfold';

const engine = useWorker({ env: { FANFOLD_SECRET_TOKEN: 'hunter2-hunter2' } });

const run = async (name: string, node: object, input: unknown) =>
  (await engine.run([node], { name }, { input })).report.output;
const feed = (name: string, type: string, config: object, items: unknown[], policy = {}) =>
  run(name, feeding(type, config, policy), items).then(heldIn);

test.concurrent('a buffer keeps its values between runs, apart from those of other pipelines', async () => {
  const large = { text: 'x'.repeat(300_000), $fanfold: { value: 'not a reference' } };
  expect(await feed('kept', 'buffer', { maxCount: 2 }, [1, [2], large])).toEqual([null, [1, [2]], null]);
  expect(await feed('other', 'buffer', { maxCount: 2 }, [9])).toEqual([null]);
  expect(await feed('kept', 'buffer', { maxCount: 2 }, [null], { dispatch: 'child' })).toEqual([
    [large, null],
  ]);
});

test.concurrent('maxWait ends a wait; with nobody waiting, its flush goes to the next value', async () => {
  const config = { maxCount: 10, maxWait: '500ms' };
  expect(await run('timed', alone('buffer', { ...config, waitForFlush: true }), 1)).toEqual([1]);
  expect(await run('timed', alone('buffer', config), 2)).toBeNull();
  await sleep(500);
  expect(await run('timed', alone('buffer', config), 3)).toEqual([2, 3]);
});

test.concurrent('a secret in a value is hidden before it is recorded', async () => {
  await run('secret', alone('buffer', { value: 'key {{ $secret.TOKEN }}', maxCount: 2 }), null);
  expect(await run('secret', alone('buffer', { maxCount: 2 }), 'next')).toEqual(['key ***', 'next']);
});
