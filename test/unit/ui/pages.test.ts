import fc from 'fast-check';
import { comparePaths } from '../../../src/engine/loop/live';
import { Registry } from '../../../src/nodes/registry';
import { designOf } from '../../../src/apps/ui/design/view';
import { itemPage } from '../../../src/apps/ui/runs/item-pages';
import { TILE_WIDTH, layOut, regionsOf, viewportFor } from '../../../src/apps/ui/web/canvas/layout';
import { textOfValue, valueOfText } from '../../../src/apps/ui/web/designer/field-text';
import { pathOf } from '../../../src/apps/ui/web/items/paths';

describe('a page of items', () => {
  /** A loop of this length, in which `has` says which items have a line. */
  function runOf(total: number, has: (index: number) => boolean, inner = 0) {
    const run = {
      read: 0,
      async *items(_: string, { from = 0, through = Infinity, text }: any): any {
        for (let index = from; index <= Math.min(through, total - 1); index++, run.read++) {
          if (!has(index) || (text && !String(index).endsWith(text))) continue;
          if (!inner) yield { index, item: index };
          for (let at = 0; at < inner; at++) yield { index: at, path: [index, at] };
        }
      },
    };
    return run;
  }

  async function pathsIn(run: any, request?: object) {
    const paths: number[][] = [];
    for (let from: number[] | undefined = [0]; from;) {
      const page: any = await itemPage(run, 'A', { ...request, from });
      paths.push(...page.rows.map(({ path }: any) => path));
      from = page.next;
    }
    return paths;
  }

  test('leads to every line once, over gaps and inner loops, and within an outer item', async () => {
    await fc.assert(
      fc.asyncProperty(fc.uniqueArray(fc.nat(9), { minLength: 1 }), fc.nat(450), async (indexes, inner) => {
        const run = runOf(10, (index) => indexes.includes(index), inner);
        const all = indexes
          .flatMap((index) => (inner ? Array.from({ length: inner }, (_, at) => [index, at]) : [[index]]))
          .sort(comparePaths);
        expect(await pathsIn(run)).toEqual(all);
        expect(await pathsIn(run, { within: [indexes[0]] })).toEqual(
          all.filter(([outer]) => outer === indexes[0]),
        );
      }),
      { seed: 8, numRuns: 20 },
    );
  });

  test('reads little of a million items to show some in the middle', async () => {
    const run = runOf(1_000_000, () => true);
    expect((await itemPage(run, 'A', { from: [500_000] })).rows[0].path).toEqual([500_000]);
    expect(run.read).toBeLessThan(300);
  });

  test('answers early from a long search, though it has found nothing, and loses no place', async () => {
    let now = 0;
    const clock = jest.spyOn(performance, 'now').mockImplementation(() => (now += 600));
    const run = runOf(50_000, () => true);
    const through = 49_999;
    expect(await itemPage(run, 'A', { text: '49999', through })).toEqual({
      rows: [],
      next: [expect.any(Number)],
    });
    for (const digit of [0, 1, 2]) {
      const found = (await pathsIn(run, { text: `00${digit}`, through })).flat();
      expect(found).toEqual(Array.from({ length: 49 }, (_, at) => 1000 * (at + 1) + digit));
    }
    clock.mockRestore();
  });
});

test.each([
  ['14001', [14001]],
  [' 14,001 ', [14001]],
  ['8.3', [8, 3]],
  ...['14.001', '-5', 'a1@example.com', '1,5', '1e3', ''].map((text): [string, undefined] => [
    text,
    undefined,
  ]),
])('"%s" is the path %j', (text, path) => expect(pathOf(text)).toEqual(path));

test('a long pipeline is wrapped until it can be read, and a longer one is shown around what matters', () => {
  const chain = (length: number) => {
    const nodes = Array.from({ length }, (_, at) => ({ name: `N${at}`, type: 'log' }));
    return designOf(JSON.stringify({ name: 'p', nodes }), new Registry([])).diagram;
  };
  const view = { width: 900, height: 600 };
  function inView(length: number, focus?: string) {
    const positions = layOut(chain(length), view);
    const { x, y, zoom } = viewportFor(chain(length), positions, view, focus);
    const isIn = (at: number, most: number) => at >= 0 && at <= most;
    const seen = [...positions].filter(
      ([, at]) => isIn(x + at.x * zoom, 900 - TILE_WIDTH * zoom) && isIn(y + at.y * zoom, 560),
    );
    return { zoom, ids: seen.map(([id]) => id) };
  }
  for (const length of [8, 20]) {
    expect(inView(length).ids).toHaveLength(length);
    expect(inView(length).zoom).toBeGreaterThanOrEqual(0.75);
  }
  expect(inView(100, 'N97')).toEqual({ zoom: 0.6, ids: expect.arrayContaining(['N97']) });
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
    fc.property(list, fc.constantFrom(undefined, { width: 700, height: 3000 }), (shape, view) => {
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
      const positions = layOut(diagram, view);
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
