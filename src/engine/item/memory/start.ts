import { andThen, type Awaitable, type Value } from '../../../platform/values/value';
import type { Covered } from '../../coverage';
import { CheckpointWriter } from '../../log/checkpoint-writer';
import { Repairs } from '../../log/repair';
import { SourceReader } from '../../log/source-reader';
import { firstCheckpoint } from '../../loop/checkpoint';
import type { ItemPast, Source, Change } from '../../loop/loop-record';
import { append } from '../../loop/ranges';
import type { LoopNode } from '../../plan';
import type { Outcome, CarriedItem, Item } from '../../run';
import type { Job } from '../job';
import type { Reopened } from '../reopen';
import type { Match } from './join';
import type { Entry } from './table';

/** Builds the checkpoint from which a loop starts, and what its items take over from earlier runs. */
export class Start {
  private readonly checkpoint = firstCheckpoint();
  private readonly committed: Record<string, Covered> = {};
  /** The items' pasts that are not stored yet, and how many there are in all. */
  private pasts: (ItemPast | null)[] = [];
  private pastCount = 0;
  private readonly reader: SourceReader;
  private writer!: CheckpointWriter;

  constructor(
    private readonly job: Job,
    private readonly loop: LoopNode,
    private readonly source: Source,
  ) {
    this.reader = new SourceReader(source);
  }

  /** `fill` says what becomes of the items, in index order, and yields `nextPage()` now and then. */
  async build(fill: () => AsyncIterable<Value[]>): Promise<Reopened> {
    const { job, loop, checkpoint, committed } = this;
    const { store } = job.services;
    this.writer = await CheckpointWriter.open(store, loop, job.recording(loop), checkpoint);
    const past = await store.collect(fill());
    return {
      source: { ...this.source, past, carried: { committed } },
      checkpoint: await this.writer.checkpoint(checkpoint.fold, checkpoint.pace, { final: true }),
    };
  }

  /** The item runs, from its start or from where it was. */
  run({ index, key, isSame }: Match, past: ItemPast, unfinished?: Entry['unfinished']): void {
    for (; this.pastCount < index; this.pastCount++) this.pasts.push(null);
    this.pasts.push({ ...past, origin: unfinished?.origin });
    this.pastCount++;
    if (!unfinished) return;
    const { error, steps, committed } = unfinished;
    const record = { index, attempts: 1, durationMs: 0, runs: [], error, steps };
    if (steps)
      this.writer.add({ index, key, value: null, steps: new Repairs({}).stepsFor(this.loop, record, true) });
    // The rows of an item that has changed are new rows.
    if (isSame) addCommits(this.committed, committed, index);
  }

  /** The item does not run, and has this record. */
  finish(
    { index, key }: Match,
    outcome: Outcome,
    { change, committed }: { change?: Change; committed?: CarriedItem['committed'] } = {},
  ): Awaitable<void> {
    addCommits(this.committed, committed, index);
    const add = (item?: Item): void =>
      this.writer.add({ index, key, value: item?.value ?? null, change }, outcome);
    return this.job.plan.outline.historyDetail === 'full' ? andThen(this.reader.at(index), add) : add();
  }

  /** Saves the records so far, and gives the pasts that go with them. */
  async nextPage(): Promise<Value[]> {
    await this.writer.checkpoint(this.checkpoint.fold, this.checkpoint.pace);
    return this.pasts.splice(0) as Value[];
  }
}

/** Adds what one item has committed, under the index that it has now. */
function addCommits(all: Record<string, Covered>, own: CarriedItem['committed'], index: number): void {
  for (const consumer in own) {
    const ranges = (all[consumer] ??= {});
    for (const [prefix, inner] of Object.entries(own[consumer])) {
      if (prefix) ranges[prefix.replace(/^0/, `${index}`)] = inner;
      else append((ranges[''] ??= []), index);
    }
  }
}
