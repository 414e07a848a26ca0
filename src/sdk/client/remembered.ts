import { Readable } from 'node:stream';
import { idOf } from '../../engine/item/digest';
import { OnceStore } from '../../engine/item/memory/once-store';
import {
  entryIn,
  rowOf,
  tableRows,
  versionOf,
  withRows,
  type TableRow,
} from '../../engine/item/memory/table';
import { MemoryKeeper, type Memories } from '../../engine/item/memory/turns';
import type { Keepers } from '../../keepers/kinds';
import type { Store } from '../../platform/store/store';
import { materialize } from '../../platform/values/collection';
import { UNKNOWN_OUTCOME, FanfoldError } from '../../platform/values/errors';
import { asShown } from '../../platform/values/json';
import { didYouMean } from '../../platform/values/suggest';
import type { Value, Json, JsonObject } from '../../platform/values/value';

export interface StateChange {
  /** New values by name. */
  set?: JsonObject;
  /** The keys of carried items to give up on. */
  drop?: string[];
  /** Keys for `remember` and `once` to forget. */
  forget?: string[];
  /** Loops whose whole memory goes: to the loop with the given name, or with null nowhere. */
  move?: Record<string, string | null>;
}

/** A key that a loop remembers, or with `node` one for which `once` has made its call. */
export interface RememberedLine {
  loop?: string;
  node?: string;
  key: string;
  /** As it last succeeded, or else as it last ran. */
  item?: Json;
  results: JsonObject;
  /** Why it has not succeeded since it last ran. */
  error?: string;
  code?: string;
}
/** What a pipeline's `remember` and `once` know. */
export class Remembered {
  private readonly keeper: MemoryKeeper;
  private readonly once: OnceStore;

  constructor(
    keepers: Keepers,
    private readonly store: Store,
    keptUnder: string,
  ) {
    this.keeper = new MemoryKeeper(keepers, store, keptUnder);
    this.once = new OnceStore(store, keptUnder);
  }

  /** By loop, and within a few thousand keys in their order. With a key, only that one. */
  async *lines(only?: string): AsyncIterable<RememberedLine> {
    const shown = async (value: Value): Promise<Json> => asShown(await materialize(value));
    const lead = only === undefined ? '' : idOf(only);
    for (const [loop, { table }] of Object.entries(await this.keeper.read())) {
      for await (const rows of tableRows(this.store, table)) {
        const entries = await Promise.all(
          rows.filter((row) => row.startsWith(lead)).map((row) => entryIn(this.store, row)),
        );
        for (const { key, previous, unfinished } of entries.sort((a, b) =>
          a.key!.localeCompare(b.key!, 'en', { numeric: true }),
        )) {
          const [item, results] = [
            await shown(previous ? previous.item : unfinished!.value),
            await shown(previous?.results ?? {}),
          ];
          yield {
            loop,
            key: key!,
            item,
            results: results as JsonObject,
            error: unfinished?.error?.message,
            code: unfinished?.error?.code,
          };
        }
      }
    }
    for await (const [, { node, key, output, until = Infinity, mustNotRepeat }] of this.once.entries()) {
      if (key !== (only ?? key)) continue;
      const hasLapsed = until < Date.now();
      if (output && !hasLapsed) yield { node, key, results: { [node]: await shown(output.result) } };
      else if (!output && hasLapsed && mustNotRepeat) yield { node, key, results: {}, code: UNKNOWN_OUTCOME };
    }
  }

  async change({ forget = [], move = {} }: StateChange): Promise<void> {
    const { store } = this;
    const claims: string[] = [];
    const unseen = new Set(forget);
    for await (const [name, { key }] of forget.length ? this.once.entries() : []) {
      if (forget.includes(key) && claims.push(name)) unseen.delete(key);
    }

    await this.keeper.update(async (before) => {
      const memories: Memories = {};
      const [busy] = Object.values(before).flatMap(({ holder }) => holder ?? []);
      if (busy)
        throw new FanfoldError(
          'USAGE',
          `The run "${busy.id}" has its turn at this memory. Let it end, or resume or stop it.`,
        );
      for (const [loop, memory] of Object.entries(before)) {
        const deletions: TableRow[] = [];
        for await (const rows of forget.length ? tableRows(store, memory.table) : []) {
          for (const key of forget) {
            const row = rows.find(startingWith(idOf(key)));
            if (row) deletions.push(await rowOf(store, idOf(key), versionOf(row), undefined));
            if (row) unseen.delete(key);
          }
        }
        const table = deletions.length
          ? await withRows(store, memory.table, Readable.from([deletions.sort()]))
          : memory.table;
        const to = Object.hasOwn(move, loop) ? move[loop] : loop;
        if (to !== loop && to && before[to]?.table)
          throw new FanfoldError('USAGE', `"${to}" has a memory of its own already.`);
        if (to && (table || !memories[to])) memories[to] = { ...memory, table };
      }
      for (const loop of Object.keys(move).filter((name) => !before[name]))
        throw new FanfoldError(
          'NOT_FOUND',
          `No loop "${loop}" has a memory.${didYouMean(loop, Object.keys(before))}`,
        );
      for (const key of unseen)
        throw new FanfoldError('NOT_FOUND', `The key "${key}" is not remembered, so nothing was changed.`);
      return memories;
    });
    for (const name of claims) await this.once.delete(name);
  }
}

const startingWith =
  (id: string) =>
  (row: TableRow): boolean =>
    row.startsWith(id);
