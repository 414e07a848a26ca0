import fc from 'fast-check';
import { firstCheckpoint } from '../../../src/engine/loop/checkpoint';
import { JournalWriter, compactJournal, findRecord, readJournal } from '../../../src/engine/log/journal';
import { all, range } from '../../support/pipelines';
import { scratchStore } from '../../support/store';

const { store, open } = scratchStore();
const fails = (index: number) => index % 7 === 3;
const recordOf = (index: number): any => [
  index,
  1,
  [[1, 'x'.repeat(2000)]],
  ...(fails(index) ? [{ error: { code: 'E', message: 'e' } }] : []),
];

/** Each batch by a new writer, as after a crash. */
async function journalOf(order: number[], batch: number) {
  let state = firstCheckpoint().journal;
  for (let at = 0; at < order.length; at += batch) {
    const writer = new JournalWriter(store, state);
    for (const index of order.slice(at, at + batch)) writer.add(recordOf(index));
    state = await writer.save();
  }
  return state;
}

test('records come back in index order, whatever order they were added in', async () => {
  const orders = fc.shuffledSubarray(range(90), { minLength: 40 });
  const filters = fc.record({
    from: fc.nat(50),
    through: fc.integer({ min: 30, max: 99 }),
    failedOnly: fc.boolean(),
  });
  const property = fc.asyncProperty(
    orders,
    fc.integer({ min: 1, max: 9 }),
    filters,
    async (order, batch, filter) => {
      const state = await journalOf(order, batch);
      const wanted = range(90).filter(
        (index) =>
          order.includes(index) &&
          index >= filter.from &&
          index <= filter.through &&
          (!filter.failedOnly || fails(index)),
      );
      for (const journal of [state, await compactJournal(store, state)]) {
        expect((await all(readJournal(store, journal, filter))).flat().map(({ index }) => index)).toEqual(
          wanted,
        );
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

test('the state stays small, and one record is two reads away', async () => {
  const state = await journalOf(range(400), 5);
  expect(JSON.stringify(state).length).toBeLessThan(10_000);
  const compact = await compactJournal(store, state);
  const reader = open();
  const get = jest.spyOn(reader.objects, 'get');
  expect(await findRecord(reader, compact, 380)).toMatchObject({ index: 380 });
  expect(get).toHaveBeenCalledTimes(2);
});
