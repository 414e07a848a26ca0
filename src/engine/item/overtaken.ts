// Under `inOrderBy`, a failed item that ran again after a later one would put an old version over a new one.

import type { Failure } from '../../platform/values/errors';
import { readJournal } from '../log/journal';
import { SourceReader } from '../log/source-reader';
import type { Source, LoopRecord } from '../loop/loop-record';
import type { LoopNode } from '../plan';
import type { Scope } from '../run';
import type { Job } from './job';
import { identify } from './per-item';

export interface Overtaking {
  /** By failed item: a later one with its value that has succeeded. */
  overtaken: Map<number, number>;
  /** The failed items that have a failed one with their value before them, which may overwrite what they had sent. */
  followers: Set<number>;
}

export async function findOvertaken(
  job: Job,
  loop: LoopNode,
  scope: Scope,
  source: Source,
  { journal }: LoopRecord,
): Promise<Overtaking> {
  const [overtaken, followers] = [new Map<number, number>(), new Set<number>()];
  if (!loop.policy.ordered) return { overtaken, followers };
  const failed = new Map<string | undefined, number[]>();
  const [reader, total] = [new SourceReader(source), source.items.length];
  for await (const records of readJournal(job.services.store, journal, { through: total - 1 })) {
    for (const { index, error, skipped } of records) {
      if (!error && (!failed.size || skipped !== undefined)) continue;
      const item = (await reader.at(index))!;
      await identify(job, loop, scope, item, total);
      const earlier = failed.get(item.order) ?? [];
      if (error) {
        if (earlier.length) followers.add(index);
        failed.set(item.order, [...earlier, index]);
        continue;
      }
      for (const each of earlier) overtaken.set(each, index);
      failed.delete(item.order);
    }
  }
  return { overtaken, followers };
}

/** The error of an item that a retry leaves alone for that reason. */
export function withOvertaker(error: Failure | undefined, later: number | undefined): Failure | undefined {
  const note = ` (not retried, since the later item ${later} with its inOrderBy has succeeded; --only would run it)`;
  if (!error || later === undefined || error.message.endsWith(note)) return error;
  return { ...error, message: error.message + note };
}
