import { firstCheckpoint, type Checkpoint } from '../loop/checkpoint';
import type { Source } from '../loop/loop-record';
import type { LoopNode } from '../plan';
import { append, subtract, toRanges, union, type Range } from '../loop/ranges';
import { SKIPPED, type Item, type ItemRepair, type PriorLoop, type Scope } from '../run';
import { CheckpointWriter } from '../log/checkpoint-writer';
import { JournalWriter, readJournal, withoutItems } from '../log/journal';
import { copyOfSteps, type ItemRecord } from '../log/records';
import { Repairs } from '../log/repair';
import { SourceReader } from '../log/source-reader';
import type { Job } from './job';
import { cannotReplay } from '../log/upgrade';
import { Fold, summarize } from '../loop/fold';
import { renew, rewind } from '../steps';
import { findMoves, haveSameValue, numberItems, placeOf, type Moves } from './moves';
import { findOvertaken, withOvertaker } from './overtaken';

export interface Reopened {
  source: Source;
  checkpoint: Checkpoint;
  leftOut?: Range[];
}

export interface Reopening {
  prior: PriorLoop;
  /** For an inner loop, whose source is read anew each time. An outermost one keeps the source that it had. */
  fresh?: Source;
  /** What a retry asks. Without one the loop goes on as it was, unless it `isDue`. */
  repair?: ItemRepair;
  /** Its outer item makes another attempt, so every item runs again. */
  isDue?: boolean;
  /** It is in a transaction, so nothing stands of what its items did. */
  isRolledBack?: boolean;
}

/** A fold's size goes by its gaps. Beyond these, the lanes add the finished items to it as they pass them. */
const MOST_SPANS = 100;

/**
 * Starts a journal from an earlier one of the same loop, and shares its pages. An item that is not to run again keeps
 * its record, which the loop then passes over. The others get a record to go on from, with what their steps have done.
 */
export async function reopen(
  job: Job,
  loop: LoopNode,
  scope: Scope,
  reopening: Reopening,
): Promise<Reopened> {
  const { prior, fresh, repair, isRolledBack, isDue } = reopening;
  const { store } = job.services;
  const { names, trail } = prior;
  const source = await corrected(loop, trail.source!, fresh, repair ?? {});
  let moves: Moves = new Map();
  if (fresh && trail.source) {
    moves = await findMoves(job, loop, scope, trail.source, source);
    Object.assign(source, await numberItems(job, trail.source, source.items.length, moves));
  }
  const [before, after] = [new SourceReader(trail.source ?? source), new SourceReader(source)];
  const repairs = new Repairs(repair ?? {});
  const mayOvertake = repair ? !repair.only : isDue && !isRolledBack;
  const { overtaken, followers } = mayOvertake ? await findOvertaken(job, loop, scope, source, trail) : {};
  const start = firstCheckpoint();
  const writer = await CheckpointWriter.open(store, loop, job.recording(loop), start);
  const fold = new Fold(loop, start.fold);
  const positions = loop.body.map(({ name }) => names.indexOf(name));
  const isSameBody = names.length === positions.length && positions.every((position, at) => position === at);
  /** The items that the loop will pass over or run, and those whose records are not taken over as they are. */
  const [covered, rewritten]: Range[][] = [[], []];
  let hasChangedRows = false;

  async function runsAgain(record: ItemRecord, isChanged: boolean): Promise<boolean> {
    const { index, error, progress } = record;
    if (!repair) return (isDue && !overtaken?.has(index)) || isChanged || progress !== undefined;
    // An inner item's requests may have changed with the item around it, which only a replay can tell.
    if (fresh && !error && !progress && (isChanged || isDue === true || !cannotReplay(loop, record)))
      return true;
    return !overtaken?.has(index) && repairs.runsAgain(store, record);
  }

  function keep(record: ItemRecord): void {
    if (!fresh && start.fold.spans!.length < MOST_SPANS) fold.add(summarize(record));
    append(covered, record.index);
  }

  async function carry(record: ItemRecord, index: number): Promise<void> {
    const { error, progress } = record;
    const mayDiffer = fresh !== undefined || source.replaced?.[index] !== trail.source!.replaced?.[index];
    const isChanged =
      mayDiffer && !(await haveSameValue(await before.at(record.index), await after.at(index)));
    const isRunAgain = await runsAgain(record, isChanged);
    hasChangedRows ||= (isChanged || index !== record.index) && !record.fatal && !progress;
    const { value = null, key } = (isChanged ? await after.at(index) : record.item) ?? {};
    const item: Item = {
      index,
      value,
      key: key ?? record.key,
      change: record.change,
      steps: copyOfSteps(record.steps),
    };
    if (repair && (isRunAgain || isChanged)) item.steps = repairs.stepsFor(loop, record, isChanged);
    else if (isDue) rewind(loop.body, item.steps);
    else if (!repair) Object.assign(item, progress);
    if (isRunAgain && followers?.has(record.index))
      for (const step of Object.values(item.steps ?? {}))
        if (step.kind === 'overwrite' && step.state === 'done') renew(step);
    append(rewritten, index);

    // Duplicates are found anew, since a correction may have changed a key.
    if (!isRunAgain && !progress && record.duplicateOf === undefined) {
      // A budget is for what this run spends.
      const kept = {
        ...record,
        index,
        cost: undefined,
        error: withOvertaker(error, overtaken?.get(record.index)),
      };
      writer.add(item, kept);
      return keep(kept);
    }
    if (item.steps) writer.add(item);
    if (isRunAgain || !progress) append(covered, index);
  }

  const total = source.items.length;
  for await (const records of readJournal(store, trail.journal, { unfinished: true })) {
    for (const record of records) {
      const index = placeOf(moves, record.index);
      if (index === null || index >= total) continue;
      const { error, progress, steps, cost, duplicateOf, runs } = record;
      if (!isSameBody) record.runs = positions.map((position) => runs[position] ?? SKIPPED);
      if (fresh || !isSameBody || (error ?? progress ?? steps ?? cost ?? duplicateOf) !== undefined)
        await carry(record, index);
      else {
        writer.count(record);
        keep(record);
      }
    }
    await writer.checkpoint(start.fold, start.pace);
  }

  const checkpoint = await writer.checkpoint(start.fold, start.pace, { final: true });
  if (!fresh) {
    const shared = await withoutItems(store, trail.journal, rewritten);
    checkpoint.journal = await new JournalWriter(store, shared).append(checkpoint.journal);
  }
  const isSelective = !fresh && (repair?.only ?? repair?.codes) !== undefined;
  const chosen = toRanges((repair?.only ?? []).map((path) => parseInt(path)));
  const leftOut = subtract([[0, total]], union(covered, chosen));
  return {
    source: fresh && hasChangedRows ? { ...source, renewals: (source.renewals ?? 0) + 1 } : source,
    checkpoint,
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
