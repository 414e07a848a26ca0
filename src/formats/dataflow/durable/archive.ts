import { LRUCache } from 'lru-cache';
import { Context, type Edit } from '../context';
import { weigh } from '../json';
import { load } from '../load';
import type { Machine } from '../machine';
import type { Program } from '../program';
import type { Records, Run } from '../recorder';
import type { State } from '../state';
import type { Manifest } from '../../../protocol/pipeline';
import type { Store } from '../../../platform/store/store';
import { materialize } from '../../../platform/values/collection';
import { FanfoldError } from '../../../platform/values/errors';
import type { Json, List, Value } from '../../../platform/values/value';

const VERSION = 1;
const RUNS_AT_HAND = 64;
/** A worker that takes over a run reads at most this many chapters to rebuild its context. */
const MOST_CHAPTERS_OF_EDITS = 100;

/** All that is fixed when a run starts. */
export interface StoredRun extends Run, Pick<Manifest, 'id' | 'execution'> {
  workflows: Json;
  /** The handlers that the first worker had, so that every worker reads the workflows alike. */
  handlers: string[];
}

export interface LoadedRun extends StoredRun {
  program: Program;
}

/**
 * What one advance added to a run. Each names the one before it, so no audit entry or trace step is written
 * twice, and the context is written whole only when its edits have come to outweigh it.
 */
interface Chapter extends Partial<Pick<State, 'context'>>, Pick<State, 'cursor' | 'totals' | 'failure'> {
  previous?: string;
  records?: Record<keyof Records, List>;
  edits?: Edit[];
  /** Absent if it is unchanged. */
  over?: Json[] | null;
  /** What is left until the context is due to be written whole. */
  credit: { bytes: number; chapters: number };
}

type Known = { state: State; credit: Chapter['credit'] };

/** Keeps dataflow runs in the store, and the recent ones at hand. Nothing that it gives may be changed. */
export class Archive {
  private readonly runs = new LRUCache<string, LoadedRun>({
    max: RUNS_AT_HAND,
    ignoreFetchAbort: true,
    fetchMethod: (key) => this.readRun(key),
  });
  private readonly states = new LRUCache<string, Known>({
    max: RUNS_AT_HAND,
    ignoreFetchAbort: true,
    fetchMethod: (key) => this.rebuild(key),
  });

  constructor(private readonly store: Store) {}

  saveRun(run: StoredRun): Promise<string> {
    return this.store.write({ version: VERSION, ...run });
  }

  run(key: string): Promise<LoadedRun> {
    return this.runs.forceFetch(key);
  }

  async state(key: string): Promise<State> {
    return (await this.states.forceFetch(key)).state;
  }

  saveFirst(state: State): Promise<string> {
    return this.save(state, whole(state));
  }

  /** Saves a machine that was made from the state under `previous`. */
  async saveNext(previous: string, { state, context, recorder }: Machine): Promise<string> {
    const before = await this.states.forceFetch(previous);
    const credit = { bytes: before.credit.bytes - context.editedBytes, chapters: before.credit.chapters - 1 };
    const over = state.over === before.state.over ? undefined : (state.over ?? null);
    const collect = (records: unknown[]): Promise<List> => this.store.collect([records as Value[]]);
    const { audit, errors, steps } = recorder.records;
    const key = await this.save(state, {
      previous,
      records: { audit: await collect(audit), errors: await collect(errors), steps: await collect(steps) },
      ...(credit.bytes > 0 && credit.chapters > 0 ? { edits: context.edits, over, credit } : whole(state)),
    });
    this.states.delete(previous);
    return key;
  }

  /** Everything that was recorded up to a state. */
  async records(key: string): Promise<Records> {
    const parts: Records[] = [];
    for await (const { records } of this.backwards(key))
      if (records) parts.push((await materialize(records)) as unknown as Records);
    parts.reverse();
    return {
      audit: parts.flatMap(({ audit }) => audit),
      errors: parts.flatMap(({ errors }) => errors),
      steps: parts.flatMap(({ steps }) => steps),
    };
  }

  private async save(state: State, rest: Omit<Chapter, 'cursor' | 'totals'>): Promise<string> {
    const { cursor, totals, failure } = state;
    const key = await this.store.write({ cursor, totals, failure, ...rest } satisfies Chapter);
    this.states.set(key, { state, credit: rest.credit });
    return key;
  }

  private async *backwards(from: string): AsyncIterable<Chapter> {
    for (let key: string | undefined = from; key;) {
      const chapter: Chapter = await this.store.read<Chapter>(key);
      yield chapter;
      key = chapter.previous;
    }
  }

  private async rebuild(key: string): Promise<Known> {
    const chapters: Chapter[] = [];
    for await (const chapter of this.backwards(key)) {
      chapters.unshift(chapter);
      if (chapter.context) break;
    }
    const context = new Context(chapters[0].context!);
    for (const { edits = [] } of chapters) context.replay(edits);
    const over = chapters.findLast((chapter) => chapter.over !== undefined)?.over ?? undefined;
    const { cursor, totals, failure, credit } = chapters.at(-1)!;
    return { state: { cursor, totals, failure, context: context.snapshot(), over }, credit };
  }

  private async readRun(key: string): Promise<LoadedRun> {
    const { version, ...run } = await this.store.read<StoredRun & { version: number }>(key);
    const program =
      version === VERSION &&
      load(run.workflows, { handlers: run.handlers, families: run.operator_families }).program;
    if (!program)
      throw new FanfoldError(
        'VERSION',
        'This run was started by another version of Fanfold: upgrade the worker.',
      );
    return { ...run, program };
  }
}

function whole({ context, over }: State): Pick<Chapter, 'context' | 'over' | 'credit'> {
  return { context, over, credit: { bytes: weigh([context, over]), chapters: MOST_CHAPTERS_OF_EDITS } };
}
