import type { Store } from '../../platform/store/store';
import { type Covered, Coverage } from '../coverage';
import type { ItemPast, LoopRecord } from '../loop/loop-record';
import type { Item, CarriedItem } from '../run';
import { hasInnerFailure } from '../steps';
import { readJournal } from './journal';
import type { ItemRecord } from './records';
import { PastReader, SourceReader, withCorrection } from './source-reader';

/** One item of a loop that has ended. */
export interface Ending {
  record: ItemRecord;
  /** As it ran, and as its source gave it before any correction. */
  item: Item;
  original: Item;
  past?: ItemPast;
  /** It has nothing left to do. */
  hasSucceeded: boolean;
  /** What another run would go on from. */
  unfinished: Omit<CarriedItem, 'key'>;
}

/** How the items of a loop ended, in index order. Those for which no node ran, and none had before, are left out. */
export async function* endingsOf(store: Store, trail: LoopRecord, lineage: string): AsyncIterable<Ending> {
  const { journal, committed = {} } = trail;
  const source = trail.source!;
  const [reader, pasts] = [new SourceReader({ ...source, replaced: undefined }), new PastReader(source)];
  const committedOf = commitsByItem(committed);
  for await (const records of readJournal(store, journal, { unfinished: true })) {
    for (const record of records) {
      const { index, error, skipped, progress, steps, runs, change } = record;
      if (
        progress
          ? !steps
          : skipped !== undefined && change !== 'removed' && runs.every(({ status }) => status === 'skipped')
      )
        continue;
      const [original, past] = [(await reader.at(index))!, await pasts.at(index)];
      const item = withCorrection(source, { ...original });
      const cause = error ?? (progress && { code: 'STOPPED', message: 'it was cut short' });
      yield {
        ...{ record, item, original, past },
        hasSucceeded: !cause && skipped === undefined && !hasInnerFailure(record),
        unfinished: {
          value: item.value,
          member: item.key,
          origin: past?.origin ?? [lineage, index],
          error: cause && { code: cause.code, message: cause.message },
          steps,
          committed: committedOf(index),
        },
      };
    }
  }
}

/** Gives the part of each consumer's commits that is one item's, with 0 for that item's index. */
function commitsByItem(committed: Record<string, Covered>): (index: number) => CarriedItem['committed'] {
  const consumers = Object.entries(committed).map(([name, ranges]) => {
    const inner = new Map<number, Covered>();
    for (const [prefix, covered] of Object.entries(ranges)) {
      const index = parseInt(prefix);
      if (prefix)
        inner.set(index, Object.assign(inner.get(index) ?? {}, { [prefix.replace(/^\d+/, '0')]: covered }));
    }
    return { name, inner, whole: new Coverage(ranges) };
  });
  return (index) => {
    const parts = consumers.flatMap(({ name, inner, whole }) => {
      const covered: Covered | undefined = whole.has([index]) ? { '': [[0, 1]] } : inner.get(index);
      return covered ? [[name, covered] as const] : [];
    });
    return parts.length ? Object.fromEntries(parts) : undefined;
  };
}
