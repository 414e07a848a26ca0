import { hash } from 'node:crypto';
import { Buckets } from './buckets';

export interface Keyed {
  index: number;
  key: string;
  /** It has run, so it cannot be skipped, and is the one that is kept of its key. */
  isSettled: boolean;
}

export type Duplicate = [index: number, kept: number];

/** About as many keys as are in log at a time. */
const BUCKET_SIZE = 100_000;

/**
 * The duplicates among `total` items, in index order and a page at a time. The items are shared out by key, so that
 * equal keys meet in a small bucket, and the duplicates then by index. Only digests of the keys reach the disk.
 */
export async function* findDuplicates(
  items: AsyncIterable<Keyed> | Iterable<Keyed>,
  total: number,
  keeps: 'first' | 'last',
  bucketSize = BUCKET_SIZE,
): AsyncIterable<Duplicate[]> {
  const count = Math.ceil(total / bucketSize);
  const [byKey, byIndex] = [new Buckets(bucketSize), new Buckets(bucketSize)];
  try {
    for await (const { index, key, isSettled } of items) {
      // As JSON, since UTF-8 makes all lone surrogates the same.
      const digest = hash('sha256', JSON.stringify(key)).slice(0, 32);
      await byKey.add(parseInt(digest.slice(0, 7), 16) % count, `${digest} ${index} ${Number(isSettled)}`);
    }
    for (let bucket = 0; bucket < count; bucket++) {
      const kept = new Map<string, { index: number; isSettled: boolean }>();
      for await (const page of byKey.read(bucket)) {
        for (const { key, index, isSettled } of page.map(readKeyed)) {
          const rival = kept.get(key);
          const wins = !rival || (isSettled === rival.isSettled ? keeps === 'last' : isSettled);
          if (wins) kept.set(key, { index, isSettled });
        }
      }
      for await (const page of byKey.read(bucket)) {
        for (const { key, index, isSettled } of page.map(readKeyed)) {
          const winner = kept.get(key)!.index;
          if (!isSettled && index !== winner)
            await byIndex.add(Math.floor(index / bucketSize), `${index} ${winner}`);
        }
      }
    }
    for (let bucket = 0; bucket < count; bucket++) {
      const duplicates: Duplicate[] = [];
      for await (const page of byIndex.read(bucket))
        for (const line of page) duplicates.push(line.split(' ').map(Number) as Duplicate);
      yield duplicates.sort(([a], [b]) => a - b);
    }
  } finally {
    await Promise.all([byKey.discard(), byIndex.discard()]);
  }
}

function readKeyed(line: string): Keyed {
  const [key, index, isSettled] = line.split(' ');
  return { key, index: Number(index), isSettled: isSettled === '1' };
}
