import { CHECKPOINT_VERSION, type Checkpoint } from '../loop/checkpoint';
import { mergeFolds, type FoldState } from '../loop/fold';
import { laterPace, type Pace } from '../loop/admission';
import { absorb, observe } from '../loop/live';
import type { Live } from '../loop/loop-record';
import type { LoopNode } from '../plan';
import type { Item, Outcome } from '../run';
import { FanfoldError } from '../../platform/values/errors';
import { JournalWriter } from './journal';
import { recordWriter, unfinishedRecord, type RecordWriter, type Recording } from './records';
import { referenceIn, type Store } from '../../platform/store/store';
import { claimedItems } from '../loop/claims';

const SAMPLES_INLINE_BYTES = 4096;
const SAMPLES_EVERY_MS = 100;
/** Samples that are too large to travel are stored anew each time, so they are taken less often. */
const STORED_SAMPLES = { leastMs: 1000, mostMs: 60_000, bytesPerMs: 50 };

/** A checkpoint's live view, as a copy that may be added to. */
export async function liveOf(store: Store, { counts, samples }: Checkpoint): Promise<Live> {
  return copyOf({ counts, samples: await store.unpack<Live['samples']>(samples) });
}

/** A loop's checkpoint with that of one of its lanes added. */
export async function mergeCheckpoints(
  store: Store,
  loop: LoopNode,
  whole: Checkpoint,
  part: Checkpoint,
): Promise<Checkpoint> {
  const live = await liveOf(store, whole);
  absorb(live, await liveOf(store, part), []);
  const journal = new JournalWriter(store, whole.journal);
  for (const item of claimedItems(part.claims)) journal.add(unfinishedRecord(item));
  return {
    version: CHECKPOINT_VERSION,
    fold: mergeFolds(loop.policy, whole.fold, part.fold),
    pace: laterPace(whole.pace, part.pace),
    journal: await journal.append(part.journal),
    counts: live.counts,
    samples: await store.pack(live.samples, SAMPLES_INLINE_BYTES),
  };
}

function copyOf({ counts, samples }: Live): Live {
  const live: Live = { counts: {}, samples: {} };
  for (const name in counts) live.counts[name] = [...counts[name]];
  for (const name in samples) live.samples[name] = { ...samples[name] };
  return live;
}

/** Takes a loop's finished items, in any order, and makes checkpoints of them. */
export class CheckpointWriter {
  private readonly toRecord: RecordWriter;
  private readonly journal: JournalWriter;

  private samples: Checkpoint['samples'];
  /** What `samples` was packed from. */
  private sampled: Live['samples'] = {};
  private sampleAt = 0;
  private samplesAreStale = false;

  private constructor(
    private readonly store: Store,
    private readonly loop: LoopNode,
    recording: Recording,
    checkpoint: Checkpoint,
    private readonly live: Live,
  ) {
    this.toRecord = recordWriter(loop, recording);
    this.journal = new JournalWriter(store, checkpoint.journal);
    this.samples = checkpoint.samples;
  }

  static async open(
    store: Store,
    loop: LoopNode,
    recording: Recording,
    checkpoint: Checkpoint,
  ): Promise<CheckpointWriter> {
    if (!(checkpoint.version <= CHECKPOINT_VERSION)) {
      throw new FanfoldError(
        'VERSION',
        `This loop's checkpoint has version ${checkpoint.version}: upgrade the worker.`,
      );
    }
    return new CheckpointWriter(store, loop, recording, checkpoint, await liveOf(store, checkpoint));
  }

  /** Without an outcome the item is unfinished. */
  add(item: Item, outcome?: Outcome): void {
    this.journal.add(this.toRecord(item, outcome));
    if (outcome) this.count(outcome);
  }

  /** For an item whose record is in the journal already. */
  count(outcome: Outcome): void {
    observe(this.live, this.loop.body, outcome);
    this.samplesAreStale = true;
  }

  /**
   * One call at a time. Everything is copied before the first `await`: items go on finishing meanwhile,
   * and a fold that was ahead of its journal would lose them.
   */
  async checkpoint(fold: FoldState, pace: Pace, { final = false } = {}): Promise<Checkpoint> {
    const copied = JSON.parse(JSON.stringify({ fold, pace })) as Pick<Checkpoint, 'fold' | 'pace'>;
    const { counts, samples } = copyOf(this.live);
    // A watcher must have the first iterations before any later count, and those change only a few times.
    const hasNewFirsts = Object.entries(samples).some(
      ([name, { first }]) => first !== this.sampled[name]?.first,
    );
    const resample = this.samplesAreStale && (final || hasNewFirsts || Date.now() >= this.sampleAt);
    if (resample) [this.sampled, this.samplesAreStale] = [samples, false];

    const journal = await this.journal.save();
    if (resample) {
      this.samples = await this.store.pack(samples, SAMPLES_INLINE_BYTES);
      const { leastMs, mostMs, bytesPerMs } = STORED_SAMPLES;
      const bytes = referenceIn(this.samples)?.bytes;
      this.sampleAt =
        Date.now() + (bytes ? Math.min(mostMs, Math.max(leastMs, bytes / bytesPerMs)) : SAMPLES_EVERY_MS);
    }
    return { version: CHECKPOINT_VERSION, ...copied, journal, counts, samples: this.samples };
  }
}
