import fc from 'fast-check';
import { AccumulatorLog, type Answer, type Entry } from '../../src/keepers/accumulator-log';

const entry = (value: number, rest: Partial<Entry> = {}): Entry => ({
  key: `k${value}`,
  value,
  size: 3,
  waits: false,
  ...rest,
});

/** Here a sealed segment is just its values. */
function valuesOf(answer: Answer | null) {
  if (!answer || !('flush' in answer)) return null;
  return answer.flush.flatMap((slice: any) => slice.values ?? slice.sealed.slice(slice.from, slice.to));
}

function continued(log: AccumulatorLog, rememberedKeys?: number) {
  log.seal(log.tailLength, log.tail);
  return new AccumulatorLog(JSON.parse(JSON.stringify(log.checkpoint(rememberedKeys))));
}

test('every value is flushed once and in order, whatever is repeated, delayed or handed over', () => {
  const step = fc.record({
    size: fc.integer({ min: 1, max: 8 }),
    delay: fc.nat(60),
    repeats: fc.nat(4),
    handsOver: fc.boolean(),
  });
  const holds = fc.property(fc.array(step, { maxLength: 60, size: 'max' }), (steps) => {
    let log = new AccumulatorLog();
    let now = 0;
    const answers: (number[] | null)[] = [];
    for (const [value, { size, delay, repeats, handsOver }] of steps.entries()) {
      answers.push(valuesOf(log.apply(entry(value, { size, maxWaitMs: 100 }), (now += delay))));
      if (handsOver) log = continued(log, 5);
      const again = Math.max(0, value - repeats);
      expect(valuesOf(log.apply(entry(again, { size: 1 }), now))).toEqual(answers[again]);
    }
    answers.push(valuesOf(log.apply(entry(steps.length, { size: 1 }), now)));
    expect(answers.flatMap((values) => values ?? [])).toEqual([...steps.keys(), steps.length]);
  });
  fc.assert(holds, { seed: 1 });
});

test('maxWait counts from the oldest value held, and its flush goes to the next value', () => {
  const log = new AccumulatorLog();
  const add = (value: number, now: number) =>
    valuesOf(log.apply(entry(value, { size: 9, maxWaitMs: 100 }), now));
  expect([add(1, 0), add(2, 99), add(3, 100), add(4, 500), add(5, 599)]).toEqual([
    null,
    null,
    [1, 2, 3],
    null,
    null,
  ]);
});

test('all who wait receive the flush, however long ago they came', () => {
  let log = new AccumulatorLog();
  const waiter = entry(1, { size: 9, waits: true, maxWaitMs: 100 });
  log.apply(waiter, 0);
  log.apply(entry(2, { size: 9, waits: true }), 1);
  log.apply(entry(3, { size: 9 }), 2);
  log = continued(log, 1);
  expect(log.apply(waiter, 99)).toEqual({ openedAt: 0 });
  expect(valuesOf(log.apply(waiter, 100))).toEqual([1, 2, 3]);
  expect(['k2', 'k3'].map((key) => valuesOf(log.answer(key)))).toEqual([[1, 2, 3], null]);
});

test('its state does not grow with the values that have passed through', () => {
  let log = new AccumulatorLog();
  for (let value = 0; value < 1000; value++) {
    log.apply(entry(value), 0);
    if (value % 10 === 9) log = continued(log, 15);
  }
  const { receipts, segments } = log.checkpoint();
  expect([receipts.length, segments.length]).toEqual([15, 2]);
});
