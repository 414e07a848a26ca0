import type { JournalState } from '../loop/loop-record';
import { allNodes, keepsResults, type HistoryDetail, type LoopNode } from '../plan';
import type { ItemRepair, Settlement, Step, Steps } from '../run';
import { hasInnerFailure, rewind } from '../steps';
import type { Store } from '../../platform/store/store';
import { readJournal } from './journal';
import { copyOfSteps, type ItemRecord } from './records';
import { UNKNOWN_OUTCOME } from '../../platform/values/errors';
import type { StepV2 } from './upgrade';

// What a retry does with one item's record. The rules are the same at every depth of loops.

/** The paths that lead through an item, from there on. */
function below(paths: string[], index: number): string[] {
  const prefix = `${index}.`;
  return paths.filter((path) => path.startsWith(prefix)).map((path) => path.slice(prefix.length));
}

/** A loop's repair, arranged by item, so that many corrections cost nothing for the items that have none. */
export class Repairs {
  private readonly chosen?: Map<number, string[]>;
  private readonly values: Map<number, string[]>;

  constructor(readonly repair: ItemRepair) {
    const byItem = (paths: string[]): Map<number, string[]> => {
      const grouped = new Map<number, string[]>();
      for (const path of paths) grouped.set(parseInt(path), [...(grouped.get(parseInt(path)) ?? []), path]);
      return grouped;
    };
    this.chosen = repair.only && byItem(repair.only);
    this.values = byItem(Object.keys(repair.values ?? {}));
  }

  isChosen(index: number): boolean {
    return this.chosen?.has(index) ?? true;
  }

  /** Whether an item inside this one is corrected. */
  correctsInside(index: number): boolean {
    return below(this.values.get(index) ?? [], index).length > 0;
  }

  /** What is asked of the inner loops of an item. */
  inside({ index, error }: Pick<ItemRecord, 'index' | 'error'>): ItemRepair {
    const { corrected, unknown, changed, codes, values } = this.repair;
    const chosen = this.chosen && (this.chosen.get(index) ?? []);
    const paths = below(this.values.get(index) ?? [], index);
    return {
      corrected,
      unknown,
      changed,
      // An item that is chosen for its own sake is repaired as a whole.
      codes: error ? undefined : codes,
      only: chosen && !chosen.includes(`${index}`) ? below(chosen, index) : undefined,
      values: paths.length
        ? Object.fromEntries(paths.map((path) => [path, values![`${index}.${path}`]]))
        : undefined,
    };
  }

  /** Whether the item runs again, given that its value is the same. */
  async runsAgain(store: Store, record: ItemRecord): Promise<boolean> {
    const { index, error, steps = {} } = record;
    const { unknown, codes } = this.repair;
    if (!this.isChosen(index)) return false;
    if (record.progress) return !codes;
    if (error)
      return (
        (error.code !== UNKNOWN_OUTCOME || unknown !== undefined) && (codes?.includes(error.code) ?? true)
      );
    if (!hasInnerFailure(record)) return false;
    const inner = new Repairs(this.inside(record));
    for (const { items } of Object.values(steps)) {
      if (items && (await inner.runsAny(store, items.trail.journal))) return true;
    }
    return false;
  }

  async runsAny(store: Store, journal: JournalState): Promise<boolean> {
    const chosen = [...(this.chosen?.keys() ?? [])];
    const bounds = this.chosen && { from: Math.min(...chosen), through: Math.max(...chosen) };
    for await (const records of readJournal(store, journal, { ...bounds, unfinished: true })) {
      for (const record of records) if (await this.runsAgain(store, record)) return true;
    }
    return false;
  }

  /** The steps from which an item goes on in the retry. */
  stepsFor(loop: LoopNode, record: ItemRecord, isChanged: boolean): Steps | undefined {
    const steps = copyOfSteps(record.steps);
    const inside = this.inside(record);
    const corrected = isChanged || this.repair.corrected || undefined;
    if (record.error ?? record.progress) rewind(loop.body, steps, record.fatal);
    // Someone has found out what became of the chosen items, and of no others. Nor of one around a chosen item.
    const { unknown, changed } = inside.only ? ({} as Settlement) : this.repair;
    for (const step of Object.values<Step & StepV2>(steps ?? {})) {
      if (step.items)
        step.repair = { ...inside, corrected, values: { ...step.repair?.values, ...inside.values } };
      else settle(step, { unknown, changed });
      if (step.hash && (corrected ?? this.correctsInside(record.index))) step.isCorrected = true;
    }
    return steps;
  }
}

/** It holds until the step next runs. */
export function settle(step: Step, settlement: Settlement): void {
  Object.assign(step, settlement);
  for (const part of Object.values(step.steps ?? {})) settle(part, settlement);
}

/** Why the records that one loop made cannot stand for items of another, if they cannot. */
export function obstacleToReuse(
  before: { loop: LoopNode; historyDetail: HistoryDetail },
  loop: LoopNode,
  historyDetail: HistoryDetail,
): string | undefined {
  const { loop: old } = before;
  if (before.historyDetail !== 'full') {
    if (keepsResults(loop) && !keepsResults(old)) return 'their results were not kept';
    if (historyDetail === 'full') return 'their full history was not kept';
  }
  const unkept = loop.exports.find((name) => !old.exports.includes(name) && !loop.commits.includes(name));
  if (unkept) return `the output of "${unkept}" was not kept`;
  if (innerShape(old) !== innerShape(loop)) return 'its inner loops or what it stages have changed';
}

/** What a journal's records depend on, besides the names of the body's own nodes. */
function innerShape(loop: LoopNode): string {
  const parts = [...allNodes(loop.body)].flatMap((node): unknown[] => {
    if (node.kind === 'step') return node.batch ? [[node.name, node.type, node.batch]] : [];
    return [[node.name, node.body.map(({ name }) => name)]];
  });
  return JSON.stringify(parts);
}
