import fc from 'fast-check';
import { Fold, emptyFold, mergeFolds, stopAt } from '../../../src/engine/loop/fold';
import { countIn, includes, lowest, subtract, toRanges, union } from '../../../src/engine/loop/ranges';
import { range } from '../../support/pipelines';

const policy = fc.record({
  stopOnFirst: fc.nat(4).map((n) => !n),
  maxErrorCount: fc.constantFrom(0, 0, 5),
  errorThresholdPercent: fc.constantFrom(0, 20, 33.3, 50),
  errorThresholdMinItems: fc.nat(15),
});
const item = fc.record({
  ending: fc.constantFrom('ok', 'ok', 'ok', 'ok', 'fatal', 'tolerated', 'skipped'),
  turn: fc.nat(),
  lane: fc.nat(2),
});

function summaryOf(ending: string, index: number): any {
  const error =
    ending === 'fatal' || ending === 'tolerated' ? { code: 'NO', message: `no ${index}` } : undefined;
  const marks = [{ status: error ? 'failed' : 'completed', error }];
  return {
    index,
    marks,
    error,
    fatal: ending === 'fatal' ? error : undefined,
    skipped: ending === 'skipped' ? '' : undefined,
    cost: 0.1,
  };
}

test('in any order and in any lanes, a fold gives the same sum, and foresees a stop if and only if there is one', () => {
  const property = fc.property(policy, fc.array(item, { maxLength: 50, size: 'max' }), (rules, items) => {
    const loop: any = { policy: rules, body: [{ kind: 'step', name: 'Call' }] };
    const summaries = items.map(({ ending }, index) => summaryOf(ending, index));
    const inOrder = new Fold(loop);
    let stop = Infinity;
    for (const summary of summaries) {
      inOrder.add(summary);
      if (stopAt(loop.policy, inOrder.state, summary)) stop = Math.min(stop, summary.index);
    }

    const lanes = range(3).map(() => new Fold(loop));
    for (const index of range(items.length).sort((a, b) => items[a].turn - items[b].turn)) {
      const lane = lanes[items[index].lane];
      lane.add(summaries[index]);
      expect(lane.bound).toBeGreaterThanOrEqual(stop);
    }
    const merged = lanes.reduce((sum, lane) => mergeFolds(loop.policy, sum, lane.state), emptyFold());
    expect(new Fold(loop, merged).bound < Infinity).toBe(stop < Infinity);
    expect({ ...merged, spans: merged.spans!.length }).toEqual({
      spent: 0,
      ...inOrder.state,
      spans: Math.min(1, items.length),
    });
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('ranges are sets of indexes', () => {
  const indexes = fc.subarray(range(25));
  const members = (ranges: any) => range(25).filter((index) => includes(ranges, index));
  const property = fc.property(indexes, indexes, fc.nat(25), (a, b, count) => {
    const [first, second] = [toRanges(a), toRanges(b)];
    expect(members(union(first, second))).toEqual(
      range(25).filter((index) => a.includes(index) || b.includes(index)),
    );
    expect(members(subtract(first, second))).toEqual(a.filter((index) => !b.includes(index)));
    expect([members(lowest(first, count)), countIn(first)]).toEqual([a.slice(0, count), a.length]);
  });
  fc.assert(property, { seed: 1 });
});
