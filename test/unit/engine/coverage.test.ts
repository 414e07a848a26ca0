import fc from 'fast-check';
import { Coverage } from '../../../src/engine/coverage';
import { range } from '../../support/pipelines';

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
