import fc from 'fast-check';
import { comparePaths } from '../../../src/engine/live';
import { Registry } from '../../../src/nodes/registry';
import { designOf } from '../../../src/ui/design/view';
import { itemPage } from '../../../src/ui/runs/item-pages';
import { TILE_WIDTH, layOut, regionsOf } from '../../../src/ui/web/canvas/layout';
import { textOfValue, valueOfText } from '../../../src/ui/web/designer/field-text';

describe('a page of iterations', () => {
  /** A loop of this length, in which `has` says which items have a line. */
  function runOf(total: number, has: (index: number) => boolean, inner = 0) {
    const run = {
      read: 0,
      async *items(_: string, { from = 0, through = Infinity }: any): any {
        for (let index = from; index <= Math.min(through, total - 1); index++, run.read++) {
          if (!has(index)) continue;
          if (!inner) yield { index, item: 'large' };
          for (let at = 0; at < inner; at++) yield { index: at, path: [index, at] };
        }
      },
    };
    return run;
  }

  test('leads to every line once, forwards and backwards, over gaps and inner loops', async () => {
    await fc.assert(
      fc.asyncProperty(
        fc.uniqueArray(fc.nat(299), { maxLength: 70, size: 'max' }),
        fc.nat(3),
        async (indexes, inner) => {
          const run = runOf(300, (index) => indexes.includes(index), inner);
          const all = indexes
            .flatMap((index) => (inner ? Array.from({ length: inner }, (_, at) => [index, at]) : [[index]]))
            .sort(comparePaths);

          const forwards: number[][] = [];
          for (let from = [0], more = true; more;) {
            const page = await itemPage(run, 'A', 300, { from });
            expect(page.hasEarlier).toBe(forwards.length > 0);
            forwards.push(...page.lines.map(({ path }) => path));
            if ((more = page.hasLater)) from = forwards.at(-1)!.with(-1, forwards.at(-1)!.at(-1)! + 1);
          }
          const backwards: number[][] = [];
          for (let more = true; more;) {
            const page = await itemPage(
              run,
              'A',
              300,
              backwards.length ? { before: backwards[0] } : { from: [300] },
            );
            expect(page.hasLater).toBe(backwards.length > 0);
            backwards.unshift(...page.lines.map(({ path }) => path));
            more = page.hasEarlier;
          }
          expect([forwards, backwards]).toEqual([all, all]);
        },
      ),
      { seed: 8, numRuns: 40 },
    );
  });

  test.each([0, 500_000, 2_000_000])('reads little of a million items to show number %d', async (index) => {
    const run = runOf(1_000_000, () => true);
    const { lines } = await itemPage(run, 'A', 1_000_000, { from: [index] });
    expect(lines[0]).toEqual({ index: Math.min(index, 999_980), path: [Math.min(index, 999_980)] });
    expect(run.read).toBeLessThan(100);
  });
});

test('a field gives back the value that it shows', () => {
  const values = fc.oneof(
    fc.constantFrom('1', 'true', '"a"', '[1]', '{{ a }}', ' 1 '),
    fc.string({ minLength: 1 }),
    fc.integer(),
    fc.array(fc.string()),
  );
  fc.assert(
    fc.property(values, (value) => expect(valueOfText(textOfValue(value, false), false)).toEqual(value)),
    { seed: 8 },
  );
  expect(valueOfText('12', true)).toBe('12');
});

test.each([
  ['{"id": {{ $item.id }}}', { id: '{{ $item.id }}' }],
  ['[{{ {a: {b: 1}} }}, 2]', ['{{ {a: {b: 1}} }}', 2]],
  ['{"to": "Dear {{ $node["A"].result }}"}', { to: 'Dear {{ $node["A"].result }}' }],
  ['[{{ $index }}] done', '[{{ $index }}] done'],
  ['{"id": {{ $item', '{"id": {{ $item'],
])('a field reads the templates in %s', (text, value) => expect(valueOfText(text, false)).toEqual(value));

test('a region holds its own tiles and no others', () => {
  const { list } = fc.letrec<any>((tie) => ({
    list: fc.array(
      fc.record({ isRoot: fc.boolean(), body: fc.option(tie('list'), { maxDepth: 3, freq: 2 }) }),
      { minLength: 1, maxLength: 3 },
    ),
  }));
  fc.assert(
    fc.property(list, (shape) => {
      const nodesOf = (members: any, prefix: string): object[] =>
        members.map(({ isRoot, body }: any, at: number) => ({
          name: `${prefix}${at}`,
          type: body ? 'forEach' : 'log',
          after: isRoot ? [] : undefined,
          body: body ? nodesOf(body, `${prefix}${at}`) : undefined,
        }));
      const { diagram } = designOf(
        JSON.stringify({ name: 'p', nodes: nodesOf(shape, 'n') }),
        new Registry([]),
      );
      const positions = layOut(diagram);
      for (const [head, box] of regionsOf(diagram, positions)) {
        const covered = [...positions].filter(
          ([, { x, y }]) =>
            x + TILE_WIDTH > box.x && x < box.x + box.width && y + 60 > box.y && y < box.y + box.height,
        );
        const own = diagram.nodes.filter(({ id }) => id.replace('End ', '').startsWith(head.id));
        expect(covered.map(([id]) => id).sort()).toEqual(own.map(({ id }) => id).sort());
      }
    }),
    { seed: 8, numRuns: 40 },
  );
});
