import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer, Entry, Slice } from '../../keepers/accumulator-log';
import type { Keeper, Keepers } from '../../keepers/kinds';
import type { Accumulators, Addition } from '../../nodes/environment';
import { referenceIn, type Store } from '../../platform/store/store';
import { FanfoldError } from '../../platform/values/errors';
import type { Packed } from '../../platform/values/packed';
import type { List, Value } from '../../platform/values/value';

const INLINE_BYTES = 512;
const FIRST_POLL_MS = 100;
const LONGEST_POLL_MS = 1000;

/** Adds values to what each `buffer` and `aggregator` keeps, and reads their flushes. */
export class KeptAccumulators implements Accumulators {
  constructor(
    private readonly keepers: Keepers,
    private readonly store: Store,
  ) {}

  async add(addition: Addition, signal: AbortSignal): Promise<List | null> {
    const { store } = this;
    const { pipeline, node, type, value, ...settings } = addition;
    const keeper = this.keepers.get('accumulator', pipeline, node, type);
    const entry: Entry = { ...settings, value: await store.pack<Value>(value, INLINE_BYTES) };

    let answer = await keeper.send(entry, signal);
    // A query adds nothing to the history, and Temporal would let only ten updates wait at once.
    for (let pause = FIRST_POLL_MS; entry.waits && !('flush' in answer); pause *= 1.5) {
      const dueInMs = answer.openedAt + (entry.maxWaitMs ?? Infinity) - Date.now();
      const pauseMs = Math.min(pause, LONGEST_POLL_MS);
      await sleep(Math.max(FIRST_POLL_MS, Math.min(pauseMs, dueInMs)), undefined, { signal });
      answer = await (dueInMs <= pauseMs ? keeper.send(entry, signal) : ask(keeper, entry, signal));
    }
    return 'flush' in answer ? store.collect(this.read(answer.flush)) : null;
  }

  private async *read(slices: Slice[]): AsyncIterable<Value[]> {
    const { store } = this;
    for (const slice of slices) {
      for (const value of 'values' in slice ? slice.values : await this.unseal(slice)) {
        yield [await store.unpack<Value>(value)];
      }
    }
  }

  /** `unpack` would load every large value in the array, and not only those of this flush. */
  private async unseal({ sealed, from, to }: Extract<Slice, { sealed: unknown }>): Promise<Packed<Value>[]> {
    const { value: key } = referenceIn(sealed) as { value: string };
    return (JSON.parse(await this.store.objects.get(key)) as Packed<Value>[]).slice(from, to);
  }
}

async function ask(keeper: Keeper<'accumulator'>, { key }: Entry, signal: AbortSignal): Promise<Answer> {
  const answer = await keeper.ask(key, signal);
  if (answer) return answer;
  throw new FanfoldError('FAILED', 'the workflow that held its value was ended while it waited');
}
