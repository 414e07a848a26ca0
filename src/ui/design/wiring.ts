import { isDeepStrictEqual } from 'node:util';
import { isMap, type YAMLMap, type YAMLSeq } from 'yaml';
import type { Draft } from '../../pipeline/draft';
import { edgeSchema } from '../../pipeline/schema';
import type { Json, JsonObject } from '../../values/value';
import { isGenerated, type Sketch } from './sketch';
import { refusal, type Source } from './source';

/** One entry of an `after`. */
export interface Wait {
  node: string;
  branch?: string;
}

/** A written node. */
export interface Wired {
  name: string;
  map: YAMLMap;
  list: YAMLSeq;
  /** What it is to wait for. */
  waits: Wait[];
  /** What its `after` says, if it has one. */
  readonly written?: Wait[];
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
    if (!sketch.drafts.every((draft) => sketch.hasOwnName(draft))) {
      throw refusal('Give each node a name of its own first, since connections go by name.');
    }
    for (const draft of sketch.drafts.filter((each) => !isGenerated(each))) {
      const written = draft.after === undefined ? undefined : waitsIn(draft.after);
      const place = { map: source.mapAt(draft.path), list: source.listAt(draft.path.slice(0, -1)) };
      this.byMap.set(place.map, {
        name: draft.name!,
        ...place,
        written,
        waits: written ?? this.implied(place),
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
    if (at === 0 && isMap(list.items[0])) list.items[0].spaceBefore = false;
  }

  write(): void {
    for (const node of this.all) {
      const waits = [...new Map(node.waits.map((wait) => [JSON.stringify(wait), wait])).values()];
      if (isDeepStrictEqual(waits, node.written)) continue;
      const edges = waits.map(({ node: name, branch }): Json =>
        branch === undefined ? name : { node: name, branch },
      );
      // An `after` that came through a merge cannot be deleted, only overridden.
      const isImplied =
        isDeepStrictEqual(waits, this.implied(node)) && (!node.written || node.map.has('after'));
      const after = edges.length === 1 ? edges[0] : edges;
      this.source.put(node.map, 'after', isImplied ? undefined : after);
    }
  }

  private implied({ map, list }: Pick<Wired, 'map' | 'list'>): Wait[] {
    const previous = this.byMap.get(list.items[list.items.indexOf(map) - 1]);
    return previous ? [{ node: previous.name }] : [];
  }
}

export function waitFor(node: string, branch?: string): Wait {
  return branch === undefined ? { node } : { node, branch };
}

function waitsIn(after: Json): Wait[] {
  return (Array.isArray(after) ? after : [after]).flatMap((edge) => {
    const parsed = edgeSchema.safeParse(edge).data;
    if (parsed === undefined) return [];
    return typeof parsed === 'string' ? waitFor(parsed) : waitFor(parsed.node, parsed.branch?.toString());
  });
}
