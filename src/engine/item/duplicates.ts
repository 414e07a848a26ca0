import { duplicateOutcome } from '../outcome';
import type { LoopNode } from '../plan';
import { includes, subtract } from '../loop/ranges';
import type { Item, Scope } from '../run';
import { CheckpointWriter } from '../log/checkpoint-writer';
import { JournalCursor } from '../log/journal-cursor';
import { SourceReader } from '../log/source-reader';
import { FanfoldError } from '../../platform/values/errors';
import { findDuplicates, type Keyed } from './find-duplicates';
import type { Job } from './job';
import { identify } from './per-item';
import type { Reopened } from './reopen';
import { withSorters } from '../../platform/store/sorter';

const SAVE_EVERY = 1000;

export function duplicateKey(key: string, first: number, second: number): FanfoldError {
  const message = `items ${first} and ${second} have the same key, "${key}". To run one of them, set onDuplicate to keepFirst or keepLast`;
  return new FanfoldError('DUPLICATE_KEY', message);
}

/** Applies `onDuplicate` to a loop that is opening. A duplicate gets its final record, so the loop passes over it. */
export async function settleDuplicates(
  job: Job,
  loop: LoopNode,
  scope: Scope,
  opened: Reopened,
  signal: AbortSignal,
): Promise<Reopened> {
  const { onDuplicate } = loop.policy;
  if (!onDuplicate) return opened;
  const { store } = job.services;
  const { source, checkpoint: start } = opened;
  const total = source.items.length;
  const reader = new SourceReader(source);

  async function itemAt(index: number): Promise<Item> {
    signal.throwIfAborted();
    const item = (await reader.at(index))!;
    await identify(job, loop, scope, item, total);
    return item;
  }

  async function* keys(): AsyncIterable<Keyed> {
    const records = new JournalCursor(store, start.journal);
    for (let index = 0; index < (source.removedFrom ?? total); index++) {
      const [{ key, fault }, record] = [await itemAt(index), await records.at(index)];
      // An item without a key is no duplicate. It fails when its turn comes.
      if (!fault) yield { index, key: key!, isSettled: record !== undefined && !record.progress };
    }
  }

  const writer = await CheckpointWriter.open(store, loop, job.recording(loop), start);
  let { leftOut } = opened;
  let added = 0;
  await withSorters(store.objects.codec, async (sorter) => {
    for await (const page of findDuplicates(keys(), onDuplicate === 'keepLast' ? 'last' : 'first', [
      sorter(),
      sorter(),
    ])) {
      for (const [index, kept] of page) {
        const item = await itemAt(index);
        if (onDuplicate === 'fail') throw duplicateKey(item.key!, kept, index);
        writer.add(item, duplicateOutcome(loop, index, kept));
        if (leftOut && includes(leftOut, index)) leftOut = subtract(leftOut, [[index, index + 1]]);
        if (++added % SAVE_EVERY === 0) await writer.checkpoint(start.fold, start.pace);
      }
    }
  });
  if (!added) return opened;
  return { source, leftOut, checkpoint: await writer.checkpoint(start.fold, start.pace, { final: true }) };
}
