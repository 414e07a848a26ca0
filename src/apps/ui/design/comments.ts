import { isCollection, isMap, isNode, isPair, isScalar, isSeq, visit } from 'yaml';
import type { Document, Node, Pair, YAMLMap } from 'yaml';
import { z } from 'zod';

// A form removes a key when its field is cleared, and writes it again a moment later. What stood around the key
// is put on a shelf meanwhile, which the page keeps and sends along with each edit.

const MOST_SHELVED = 500;
const NODE_LISTS = ['nodes', 'body', 'undo'];

const remarks = z.object({
  commentBefore: z.string().nullish(),
  comment: z.string().nullish(),
  spaceBefore: z.boolean().optional(),
});

export const shelfSchema = z.array(
  z.object({
    /** The name of the node that it belongs to, or null for the document. */
    owner: z.string().nullable(),
    /** The keys from there. In a list, a member goes by what it names or is, since positions shift. */
    way: z.array(z.string()),
    key: remarks,
    value: remarks,
    /** The keys that came after it. */
    later: z.array(z.string()),
  }),
);

export type Shelf = z.infer<typeof shelfSchema>;
type Remarks = z.infer<typeof remarks>;

/** A member of a map or a list. */
interface Member extends Pick<Shelf[number], 'owner' | 'way'> {
  value: Node;
  /** In a map: the pair, and the pairs that it was among. */
  slot?: { map: YAMLMap; pair: Pair; pairs: Pair[] };
}

function addressOf({ owner, way }: Pick<Member, 'owner' | 'way'>): string {
  return JSON.stringify([owner, way]);
}

function labelOf(item: Node, at: number): string {
  const label = isMap(item) ? (item.get('name') ?? item.get('node')) : isScalar(item) && item.value;
  return `- ${String(label || at)}`;
}

function* membersOf(holder: unknown, owner: string | null, way: string[]): Iterable<Member> {
  if (isMap(holder)) {
    const pairs = [...holder.items];
    for (const pair of pairs) {
      if (!isNode(pair.value)) continue;
      const further = [...way, String(pair.key)];
      yield { owner, way: further, value: pair.value, slot: { map: holder, pair, pairs } };
      yield* membersOf(pair.value, owner, further);
    }
  } else if (isSeq(holder)) {
    const holdsNodes = way.length === 1 && NODE_LISTS.includes(way[0]);
    for (const [at, value] of holder.items.filter((item) => isNode(item)).entries()) {
      const place =
        holdsNodes && isMap(value)
          ? { owner: String(value.get('name')), way: [] }
          : { owner, way: [...way, labelOf(value, at)] };
      yield { ...place, value };
      yield* membersOf(value, place.owner, place.way);
    }
  }
}

function remarksOf(node: unknown): Remarks {
  const { commentBefore, comment, spaceBefore } = (isNode(node) ? node : {}) as Remarks;
  return { commentBefore, comment, spaceBefore };
}

/** Adds comments to a node, beside those that it has. */
export function annotate(node: Node, { commentBefore, comment, spaceBefore }: Remarks): void {
  const joined = (...texts: Remarks['comment'][]): string | undefined =>
    [...new Set(texts.filter(Boolean))].join('\n') || undefined;
  // Below a block, a comment would be read as belonging to whatever comes next.
  const isBlock = isCollection(node) && !node.flow && node.items.length > 0;
  node.commentBefore = joined(commentBefore, isBlock ? comment : undefined, node.commentBefore);
  node.comment = joined(isBlock ? undefined : comment, node.comment);
  node.spaceBefore ||= spaceBefore;
}

/**
 * The parser gives the comment above a member of a list to the member before it, if that one ends in an empty value or
 * in a comment of its own. It would stay there when something is put between the two.
 */
export function returnStrayComments(tree: Document, text: string): void {
  visit(tree, {
    Seq(_, { items }) {
      for (const [at, item] of items.entries()) {
        const previous = items[at - 1];
        if (!isMap(item) || !isMap(previous) || item.commentBefore) continue;
        const lines = text.slice(previous.range![0], item.range![0]).split('\n');
        const dash = lines.pop()!.indexOf('-');
        const above = lines.slice(lines.findLastIndex((line) => !/^\s*(#|$)/.test(line)) + 1);
        const first = above.findIndex((line) => line.includes('#') && line.indexOf('#') <= dash + 1);
        if (dash < 0 || first < 0) continue;
        const own = above
          .slice(first)
          .map((line) => line.trim().slice(1))
          .join('\n');
        const isTaken = (node: Node): boolean => !!node.comment?.trimEnd().endsWith(own.trimEnd());
        visit(previous, {
          Node(_, node) {
            if (!isTaken(node)) return;
            node.comment = node.comment!.trimEnd().slice(0, -own.trimEnd().length).trimEnd() || undefined;
            // An empty value takes the blank line too.
            if (isScalar(node) && node.value === null) node.spaceBefore = false;
            Object.assign(item, { commentBefore: own, spaceBefore: above[first - 1]?.trim() === '' });
            return visit.BREAK;
          },
        });
      }
    },
  });
}

export function hasComments(part: Pair | Node): boolean {
  let found = false;
  for (const each of isPair(part) ? [part.key, part.value] : [part]) {
    if (isNode(each))
      visit(each, { Node: (_, node) => void (found ||= !!(node.comment ?? node.commentBefore)) });
  }
  return found;
}

/** Watches a tree through one edit. */
export class CommentKeeper {
  private readonly before: Member[];

  constructor(
    private readonly tree: Document,
    private readonly shelf: Shelf,
  ) {
    this.before = [...membersOf(tree.contents, null, [])];
  }

  /** Gives what the edit made its shelved comments and its old place, and returns the shelf with what it removed. */
  settle(renamed: Map<string, string>): Shelf {
    const now = [...membersOf(this.tree.contents, null, [])];
    const alive = new Set(now.flatMap(({ value, slot }) => [value, slot?.pair]));
    const removed = this.before
      .filter(({ value, slot }) => !alive.has(value) && !(slot && alive.has(slot.pair)))
      .map(({ owner, way, value, slot }) => ({
        owner,
        way,
        key: remarksOf(slot?.pair.key),
        value: remarksOf(value),
        later: slot?.pairs.slice(slot.pairs.indexOf(slot.pair) + 1, 50).map(({ key }) => String(key)) ?? [],
      }));

    const owners = new Set(now.map(({ owner }) => owner));
    const shelved = new Map(
      [...this.shelf, ...removed]
        .map((entry) => ({
          ...entry,
          owner: entry.owner && (renamed.get(entry.owner) ?? entry.owner),
          way: entry.way.map((step) => step.replace(/(?<=^- ).*/s, (name) => renamed.get(name) ?? name)),
        }))
        .filter(({ owner }) => owner === null || owners.has(owner))
        .map((entry) => [addressOf(entry), entry]),
    );

    // Only what was parsed has a range.
    for (const member of now.filter(({ value }) => !value.range)) {
      const entry = shelved.get(addressOf(member));
      if (entry) restore(member, entry);
      shelved.delete(addressOf(member));
    }
    return [...shelved.values()].slice(-MOST_SHELVED);
  }
}

function restore({ value, slot }: Member, entry: Shelf[number]): void {
  annotate(value, entry.value);
  if (!slot) return;
  const { map, pair } = slot;
  if (isNode(pair.key)) annotate(pair.key, entry.key);
  const from = map.items.indexOf(pair);
  const to = map.items.findIndex(({ key }) => entry.later.includes(String(key)));
  if (to >= 0 && to < from) map.items.splice(to, 0, ...map.items.splice(from, 1));
}
