import fc from 'fast-check';
import { Coverage } from '../../../src/engine/coverage';
import { awaitSlot } from '../../../src/engine/pace';
import { range } from '../../support/pipelines';

test('attempts that wait together get evenly spaced slots, for one timer each', async () => {
  const timers: number[] = [];
  const clock: any = { now: () => 1000, until: async (_: unknown, ms: number) => timers.push(ms) };
  const pace = { nextStartAt: 0, heldUntil: 0 };
  await Promise.all(range(5).map(() => awaitSlot(pace, 10, clock, () => false)));
  expect(timers).toEqual([100, 200, 300, 400]);
});

test('a coverage holds exactly the paths that were added to its parts, and those below them', () => {
  const paths = range(4).flatMap((outer) => range(4).map((inner) => [outer, inner]));
  const property = fc.property(fc.subarray(paths), fc.subarray(range(4)), (rows, items) => {
    const [first, second] = [new Coverage(), new Coverage()];
    for (const [at, path] of rows.entries()) (at % 2 ? first : second).add(path);
    for (const item of items) second.add([item]);
    const both = new Coverage(first.ranges, second.ranges);
    expect(paths.filter((path) => both.has(path))).toEqual(
      paths.filter((path) => rows.includes(path) || items.includes(path[0])),
    );
  });
  fc.assert(property, { seed: 1 });
});
