import { isDeepStrictEqual } from 'node:util';
import { isMap, isSeq, type YAMLMap, type YAMLSeq } from 'yaml';
import type { Draft } from '../../../language/pipeline/draft';
import { isObject } from '../../../platform/values/collection';
import type { Json, JsonObject } from '../../../platform/values/value';
import type { Outcome } from '../api';
import { hasComments } from './comments';
import { isGenerated, type Sketch } from './sketch';
import { refusal, type Source } from './source';

/** One entry of an `after`. */
export interface Wait {
  node: string;
  branch?: string;
  on?: Outcome;
}

/** A written node. */
export interface Wired {
  name: string;
  map: YAMLMap;
  list: YAMLSeq;
  /** What it is to wait for. */
  waits: Wait[];
  /** Its `after` as it is written, if it has one. */
  readonly after?: Json;
  /** The node before it has gone, so the order may say what it waits for again. */
  hasMovedUp?: boolean;
}

/**
 * The order of the nodes and what each waits for, apart from how that is written. An edit changes these, and
 * `write` then gives an `after` to just the nodes for which the order of the list no longer says it.
 */
export class Wiring {
  private readonly byMap = new Map<unknown, Wired>();

  constructor(
    private readonly source: Source,
    sketch: Sketch,
  ) {
    if (!sketch.hasClearNames) {
      throw refusal('Give each node a name of its own first, since connections go by name.');
    }
    for (const draft of sketch.drafts.filter((each) => !isGenerated(each))) {
      const { name, after } = draft;
      const place = { map: source.mapAt(draft.path), list: source.listAt(draft.path.slice(0, -1)) };
      this.byMap.set(place.map, {
        name: name!,
        ...place,
        after,
        waits: after === undefined ? this.implied(place) : waitsIn(after),
      });
    }
  }

  get all(): Wired[] {
    return [...this.byMap.values()];
  }

  of(draft: Draft): Wired {
    return this.all.find(({ name }) => name === draft.name)!;
  }

  insert(node: JsonObject & { name: string }, list: YAMLSeq, at: number, waits: Wait[]): Wired {
    const { position, ...rest } = node;
    const map = this.source.create(rest) as YAMLMap;
    this.source.put(map, 'position', position);
    map.spaceBefore = list.items.some((item) => isMap(item) && item.spaceBefore);
    const wired = { name: node.name, map, list, waits };
    list.items.splice(at, 0, map);
    this.byMap.set(map, wired);
    return wired;
  }

  move(node: Wired, list: YAMLSeq): void {
    node.list.items.splice(node.list.items.indexOf(node.map), 1);
    node.list = list;
    list.items.push(node.map);
  }

  remove({ map, list }: Wired): void {
    const at = list.items.indexOf(map);
    list.items.splice(at, 1);
    this.byMap.delete(map);
    const next = this.byMap.get(list.items[at]);
    if (next) next.hasMovedUp = true;
    if (at === 0 && isMap(list.items[0])) list.items[0].spaceBefore = false;
  }

  write(): void {
    for (const node of this.all) {
      const { map, after: old } = node;
      const waits = [...new Map(node.waits.map((wait) => [JSON.stringify(edgeOf(wait)), wait])).values()];
      const edges = waits.map(edgeOf);
      const isSame = old !== undefined && isDeepStrictEqual(edges, waitsIn(old).map(edgeOf));
      if (isSame && !node.hasMovedUp) continue;

      const pair = map.items.find(({ key }) => String(key) === 'after');
      const isCommented = pair !== undefined && hasComments(pair);
      // An `after` that came through a merge cannot be deleted, only overridden.
      const mayGo = old === undefined || (pair !== undefined && !isCommented);
      if (mayGo && isDeepStrictEqual(edges, this.implied(node).map(edgeOf))) {
        this.source.put(map, 'after', undefined);
        continue;
      }
      if (isSame) continue;
      const spelled = edges.map((edge) => spellingIn(old, edge));
      const after = edges.length === 1 && !(isCommented && isSeq(pair.value)) ? spelled[0] : spelled;
      if (!this.source.revise(pair?.value, old, after)) this.source.put(map, 'after', after);
    }
  }

  private implied({ map, list }: Pick<Wired, 'map' | 'list'>): Wait[] {
    const previous = this.byMap.get(list.items[list.items.indexOf(map) - 1]);
    return previous ? [{ node: previous.name }] : [];
  }
}

/** As it is written. YAML reads the branches of a condition as booleans. */
function edgeOf({ node, branch, on, ...strays }: Wait): Json {
  const spelled = branch === 'true' || branch === 'false' ? branch === 'true' : branch;
  const rest = { ...(spelled !== undefined && { branch: spelled }), ...(on && { on }), ...strays };
  return Object.keys(rest).length ? { node, ...rest } : node;
}

/** An edge that stays is written as it was. */
function spellingIn(after: Json | undefined, edge: Json): Json {
  return [after ?? []].flat().find((entry) => isDeepStrictEqual(waitsIn(entry).map(edgeOf), [edge])) ?? edge;
}

/** An entry with a fault is kept as it is, for its finding to be mended. */
function waitsIn(after: Json): Wait[] {
  return (Array.isArray(after) ? after : [after]).flatMap((edge): Wait[] => {
    if (typeof edge === 'string') return [{ node: edge }];
    const { node, branch, ...rest } = (isObject(edge) ? edge : {}) as JsonObject;
    return typeof node === 'string' ? [{ node, branch: branch?.toString(), ...rest }] : [];
  });
}
