import { hasCollection } from '../../../platform/values/collection';
import type { LoopNode } from '../../plan';
import type { Scope, Item } from '../../run';
import { ID_LENGTH, idOf, withoutCollections } from '../digest';
import type { Job } from '../job';
import { identify, evaluatePerItem } from '../per-item';

/** So much of a version says by which `compare` it was made. */
const RULE_LENGTH = 4;

export interface Identity {
  key?: string;
  /** The same for two items that are the same one: by their key, or without an `itemKey` by their value. */
  id: string;
  /** The same for two that have not changed. */
  version: string;
}

/** Knows a loop's items from one run to the next. */
export class Identities {
  private readonly rule: string;
  readonly hasKeys: boolean;

  constructor(
    private readonly job: Job,
    private readonly loop: LoopNode,
    private readonly scope: Scope,
    private readonly total: number,
  ) {
    const { itemKey, compare = null } = job.plan.sources[loop.name].perItem ?? {};
    this.rule = idOf(compare).slice(0, RULE_LENGTH);
    this.hasKeys = itemKey !== undefined;
  }

  /** Undefined for an item that has no key, which fails when its turn comes. */
  async of(item: Item): Promise<Identity | undefined> {
    const member = item.key;
    await identify(this.job, this.loop, this.scope, item, this.total);
    if (item.fault) return undefined;
    const version = await this.versionOf(item);
    return { key: item.key, version, id: idOf(this.hasKeys ? item.key! : [member ?? null, version]) };
  }

  async versionOf(item: Item): Promise<string> {
    const { job, loop, scope, total } = this;
    const isCompared = job.plan.sources[loop.name].perItem?.compare !== undefined;
    const value = isCompared
      ? await evaluatePerItem(job, loop, 'compare', { parent: scope, item, total, outputs: {} })
      : item.value;
    return (
      this.rule + idOf(hasCollection(value) ? await withoutCollections(value) : value).slice(RULE_LENGTH)
    );
  }

  /** A version that no item has. */
  get outdated(): string {
    return this.rule.padEnd(ID_LENGTH, '?');
  }

  /** Whether a version was made by today's `compare`. Editing that must not make every item a changed one. */
  isCurrent(version: string): boolean {
    return version.startsWith(this.rule);
  }
}
