import { isDeepStrictEqual } from 'node:util';
import { firstCheckpoint, type Checkpoint } from '../loop/checkpoint';
import type { Source } from '../loop/loop-record';
import { isDuplicate } from '../outcome';
import type { LoopNode } from '../plan';
import { subtract, type Range } from '../loop/ranges';
import { SKIPPED, type Item, type ItemRepair, type PriorLoop } from '../run';
import { CheckpointWriter } from '../log/checkpoint-writer';
import { readJournal } from '../log/journal';
import type { ItemRecord } from '../log/records';
import { Repairs } from '../log/repair';
import { SourceReader } from '../log/source-reader';
import { materialize } from '../../platform/values/collection';
import type { Job } from './job';

export interface Reopened {
  source: Source;
  checkpoint: Checkpoint;
  leftOut?: Range[];
}

export interface Reopening {
  prior: PriorLoop;
  /** For an inner loop, whose source is read anew each time. An outermost one keeps the source that it had. */
  fresh?: Source;
  repair: ItemRepair | undefined;
  /** Otherwise every item runs again, as when its outer item makes another attempt. */
  reuses: boolean;
}

/**
 * Starts a journal from an earlier one of the same loop. An item that is not to run again keeps its record, which
 * the loop then passes over. The others get a record to go on from, with what their steps have done.
 */
export async function reopen(
  job: Job,
  loop: LoopNode,
  { prior, fresh, repair = {}, reuses }: Reopening,
): Promise<Reopened> {
  const { store } = job.services;
  const { names, trail } = prior;
  const source = await corrected(loop, trail.source!, fresh, repair);
  const [before, after] = [new SourceReader(trail.source ?? source), new SourceReader(source)];
  const repairs = new Repairs(repair);
  const start = firstCheckpoint();
  const writer = await CheckpointWriter.open(store, loop, job.recording(loop), start);
  const positions = loop.body.map(({ name }) => names.indexOf(name));
  const recorded: Range[] = [];
  let hasChangedRows = false;

  async function carry(record: ItemRecord): Promise<void> {
    const { index, error, progress } = record;
    const mayDiffer = fresh !== undefined || source.replaced?.[index] !== trail.source!.replaced?.[index];
    const isChanged = mayDiffer && !(await haveSameValue(await before.at(index), await after.at(index)));
    const isRedone = isChanged && !error && repairs.isChosen(index);
    const runsAgain = !reuses || isRedone || (await repairs.runsAgain(store, record));
    hasChangedRows ||= isChanged && !record.fatal && !progress;

    const steps = record.steps && repairs.mark(loop, record, { isCorrected: isChanged, runsAgain });
    const { value = null, key } = (isChanged ? await after.at(index) : record.item) ?? {};
    const item: Item = { index, value, key: key ?? record.key, steps };
    // Duplicates are found anew, since a correction may have changed a key.
    if (!runsAgain && !progress && !isDuplicate(record)) {
      const runs = positions.map((position) => record.runs[position] ?? SKIPPED);
      // A budget is for what this run spends.
      writer.add(item, { ...record, runs, cost: undefined });
    } else if (steps) {
      writer.add(item);
    }
    if (!runsAgain && progress) return;
    const last = recorded.at(-1);
    if (last?.[1] === index) last[1]++;
    else recorded.push([index, index + 1]);
  }

  const through = source.items.length - 1;
  for await (const records of readJournal(store, trail.journal, { through, unfinished: true })) {
    for (const record of records) await carry(record);
    await writer.checkpoint(start.fold, start.pace);
  }
  const isSelective = !fresh && (repair.only ?? repair.codes) !== undefined;
  const chosen = (repair.only ?? []).map((path): Range => [parseInt(path), parseInt(path) + 1]);
  const leftOut = chosen.reduce(
    (left, range) => subtract(left, [range]),
    subtract([[0, through + 1]], recorded),
  );
  return {
    source: fresh && hasChangedRows ? { ...source, renewals: (source.renewals ?? 0) + 1 } : source,
    checkpoint: await writer.checkpoint(start.fold, start.pace, { final: true }),
    leftOut: isSelective && leftOut.length ? leftOut : undefined,
  };
}

/** A correction of an inner item lasts for as long as its source gives the item that it corrected. */
async function corrected(
  loop: LoopNode,
  old: Source,
  fresh: Source | undefined,
  { values = {} }: ItemRepair,
): Promise<Source> {
  const replaced = { ...old?.replaced };
  if (fresh) {
    const [before, after] = [new SourceReader({ ...old, replaced: undefined }), new SourceReader(fresh)];
    for (const index of Object.keys(replaced).map(Number)) {
      if (!(await haveSameValue(await before.at(index), await after.at(index)))) delete replaced[index];
    }
  }
  for (const [path, value] of Object.entries(values)) {
    const index = parseInt(path);
    if (path === `${index}:${loop.name}`) replaced[index] = { ...replaced[index], value };
  }
  const source = fresh ? { ...fresh, salt: old?.salt, renewals: old?.renewals } : old;
  return Object.keys(replaced).length ? { ...source, replaced } : source;
}

async function haveSameValue(a: Item | undefined, b: Item | undefined): Promise<boolean> {
  return (
    !!a && !!b && a.key === b.key && isDeepStrictEqual(await materialize(a.value), await materialize(b.value))
  );
}
