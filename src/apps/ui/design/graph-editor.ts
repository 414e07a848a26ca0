import type { Registry } from '../../../nodes/registry';
import type { Draft } from '../../../language/pipeline/draft';
import { isInFinally } from '../../../language/pipeline/finally';
import { FOR_EACH, TRANSACTION, findType, type NodeType } from '../../../language/pipeline/structural-types';
import type { JsonObject } from '../../../platform/values/value';
import type { DiagramEdge, Outcome, Path, Point } from '../api';
import { edgeKey } from '../diagram';
import { branchTaken, branchesOf, isGenerated, partOf, undoneBy, type Sketch } from './sketch';
import { refusal, type Source } from './source';
import { Wiring, type Wait, type Wired } from './wiring';

/** The edits that change which nodes there are, or how they are connected. */
export class GraphEditor {
  private readonly wiring: Wiring;

  constructor(
    private readonly source: Source,
    private readonly sketch: Sketch,
  ) {
    this.wiring = new Wiring(source, sketch);
  }

  write(): void {
    this.wiring.write();
  }

  /** Puts a node between a tile and what follows it, or unconnected at a point, or into a node's `undo`, or behind its failure, or else last in a list. Gives its name. */
  add(
    registry: Registry,
    { type: spelling, after, undoes, catches, into = ['nodes'], at: position }: Addition,
  ): string {
    const type = findType(registry, spelling);
    if (!type) throw refusal(`There is no node type "${spelling}".`);
    const name = this.freeName(type);
    const home = undoes === undefined ? into : [...this.sketch.find(undoes).draft.path, 'undo'];
    const { list, at, waits, followers } =
      catches !== undefined
        ? this.onFailureOf(catches)
        : after !== undefined
          ? this.behind(after)
          : this.atTheEnd(home, !position);

    const node = { name, type: type.type, ...startOf(type), ...(position && { position: { ...position } }) };
    this.wiring.insert(node, list, at, waits);
    followers({ node: name });
    return name;
  }

  /** What followed the node now follows what it waited for. A loop takes its End along, and a `body` its nodes. */
  remove(id: string): void {
    const { draft } = this.sketch.find(id);
    if (id !== draft.name)
      throw refusal(`This end belongs to the body of "${draft.name}", and goes only with it.`);
    this.requireOneWayOn(draft);
    const { list } = this.wiring.of(draft);
    const inside = this.sketch.drafts.filter((each) => each !== draft && isWrittenIn(each, draft));
    for (const each of [...inside.reverse(), draft, ...(draft.end ? [draft.end] : [])]) {
      if (isGenerated(each)) continue;
      const gone = this.wiring.of(each);
      this.wiring.remove(gone);
      for (const node of this.wiring.all) {
        node.waits = node.waits.flatMap((wait) => {
          if (!this.names(wait, each)) return wait;
          // Joined to another node, it would handle errors that nobody meant it to.
          if (wait.on === 'failure' && !this.isIn(node, draft)) {
            throw refusal(`"${node.name}" runs if "${each.name}" fails. Remove or disconnect it first.`);
          }
          // Where an error branch joins the other path again, its edge would go on hiding the failures.
          const kept = gone.waits.filter(({ on }) => on !== 'failure');
          const isEnd = this.isEnd(node);
          const joined =
            node.waits.length > 1 ? kept : isEnd ? gone.waits.map(({ on, ...rest }) => rest) : gone.waits;
          return joined.map((earlier) => (earlier.branch ? earlier : { on: wait.on, ...earlier }));
        });
      }
    }
    if (undoneBy(draft) && draft.parent!.body.length === 1) {
      this.source.put(this.wiring.of(undoneBy(draft)!).map, 'undo', undefined);
    }
    const part = partOf(draft);
    if (part && !list.items.length)
      this.source.put(this.source.mapAt(draft.path.slice(0, -2)), part, undefined);
  }

  connect({ from, to, branch, on }: DiagramEdge): void {
    const { draft: first, isExit } = this.sketch.find(from);
    const { draft: second } = this.sketch.find(to);
    const { edges } = this.sketch.diagram;
    if (edges.some((edge) => edgeKey(edge) === edgeKey({ from, to, branch, on }))) return;
    if (undoneBy(first) ?? undoneBy(second))
      throw refusal('The nodes of an undo run in the order of their list, and have no edges.');
    if (to !== second.name)
      throw refusal(`The end of "${second.name}" waits for all of its body, and for nothing else.`);
    if (isInFinally(first) !== isInFinally(second))
      throw refusal('The nodes of finally begin when all others have ended, so no edge joins the two.');
    if (first.parent === second.parent && first.onRemoval !== second.onRemoval)
      throw refusal('The nodes of onRemoved run in the place of the body, so no edge joins the two.');
    if (leadsTo(edges, to, from)) throw refusal(`"${to}" cannot wait for "${from}", since that is a cycle.`);

    const node = this.wiring.of(second);
    const scope = isExit ? first.path.slice(0, -1) : [...first.path, 'body'];
    if (!scope.every((step, at) => second.path[at] === step)) {
      if (edges.some(({ to: target }) => target === to)) {
        throw refusal(
          `"${to}" is outside this body. Connect it to the body's end, or disconnect it first to move it in.`,
        );
      }
      this.wiring.move(node, this.source.listAt(scope));
    }
    node.waits = [...node.waits, { ...this.waitOn(first, branch), on }];
  }

  disconnect({ from, to, branch, on }: DiagramEdge): void {
    const { draft } = this.sketch.find(from);
    const node = this.wiring.of(this.sketch.find(to).draft);
    node.waits = node.waits.filter((wait) => !this.leaves(wait, draft, branch, on));
  }

  /** If the only way on from a node turns into its error branch, what came later stays on the path of a success. Gives those nodes. */
  leadOn({ from, to, branch, on }: DiagramEdge, becomes: Outcome | undefined): string[] {
    const { draft } = this.sketch.find(from);
    const node = this.wiring.of(this.sketch.find(to).draft);
    node.waits = node.waits.map((wait) =>
      this.leaves(wait, draft, branch, on) ? { ...wait, on: becomes } : wait,
    );
    const leadsOn = (wait: Wait): boolean => this.names(wait, draft) && wait.on !== 'failure';
    if (
      becomes !== 'failure' ||
      node.waits.length > 1 ||
      this.wiring.all.some(({ waits }) => waits.some(leadsOn))
    )
      return [];
    const { draft: handler } = this.sketch.find(to);
    const follows = (wait: Wait): boolean => this.names(wait, handler) && !wait.on && !wait.branch;
    const later = handler.kind === 'step' ? this.wiring.all.filter(({ waits }) => waits.some(follows)) : [];
    for (const each of later)
      each.waits = each.waits.map((wait) => (follows(wait) ? { node: draft.name!, on } : wait));
    this.leadToEnd({ node: to }, handler);
    return later.map(({ name }) => name);
  }

  renameBranch(router: Draft, old: string, branch: string): void {
    for (const node of this.wiring.all) {
      node.waits = node.waits.map((wait) =>
        this.names(wait, router) && wait.branch === old ? { ...wait, branch } : wait,
      );
    }
  }

  /** Gives the names that change, old and new: an End that is named after its loop goes on being so. */
  rename(id: string, name: string): [string, string][] {
    const { draft } = this.sketch.find(id);
    const changes: [string, string][] = [[draft.name!, name]];
    if (draft.end?.name === `End ${draft.name}`) changes.push([draft.end.name, `End ${name}`]);
    for (const [, taken] of changes)
      if (this.sketch.has(taken)) throw refusal(`The name "${taken}" is taken.`);

    const names = new Map(changes);
    for (const node of this.wiring.all) {
      node.waits = node.waits.map((wait) => ({ ...wait, node: names.get(wait.node) ?? wait.node }));
      if (!names.has(node.name)) continue;
      node.name = names.get(node.name)!;
      this.source.put(node.map, 'name', node.name);
    }
    return changes;
  }

  private atTheEnd(path: Path, isConnected: boolean): Slot {
    const list = this.source.listAt(path);
    const last = this.wiring.all.find(({ map }) => map === list.items.at(-1));
    return {
      list,
      at: list.items.length,
      waits: last && isConnected ? [{ node: last.name }] : [],
      followers() {},
    };
  }

  private behind(id: string): Slot {
    const { draft, isExit } = this.sketch.find(id);
    if (!isExit) {
      const list = this.source.listAt([...draft.path, 'body']);
      const isRoot = (node: Wired): boolean =>
        node.list === list && node.waits.every(({ node: name }) => name === id);
      const roots = this.wiring.all.filter(isRoot);
      return { list, at: 0, waits: [], followers: (wait) => roots.forEach((root) => (root.waits = [wait])) };
    }

    const { list, map } = this.wiring.of(draft);
    const others = this.wiring.all.filter((node) => !this.isIn(node, draft));
    // After a node that routes, the new one takes the first branch that leads nowhere yet.
    const used = this.branchesInUse(draft);
    const { names = [], plain } = branchesOf(draft) ?? {};
    const branch = names.find((name) => !used.includes(name)) ?? plain;
    return {
      list,
      at: list.items.indexOf(map) + 1,
      waits: [this.waitOn(draft, branch)],
      followers: (last) => {
        for (const node of others) {
          node.waits = node.waits.map((wait) => (this.leaves(wait, draft, branch) ? last : wait));
        }
        this.leadToEnd(last, draft);
      },
    };
  }

  private onFailureOf(id: string): Slot {
    const { draft } = this.sketch.find(id);
    // A loop has failed or not once it has ended.
    const exit = draft.end && !isGenerated(draft.end) ? draft.end : draft;
    const { list, map } = this.wiring.of(exit);
    return {
      list,
      at: list.items.indexOf(map) + 1,
      waits: [{ node: exit.name!, on: 'failure' }],
      followers: (last) => this.leadToEnd(last, draft),
    };
  }

  /** Between a For-Each and an End that is written, a node runs only if it has a path to that End. */
  private leadToEnd(last: Wait, sibling: Draft): void {
    const end = (sibling.kind === 'end' ? sibling.parent : sibling)?.parent?.end;
    const isFollowed = this.wiring.all.some(({ waits }) => waits.some(({ node }) => node === last.node));
    if (end && !isGenerated(end) && !isFollowed) this.wiring.of(end).waits.push(last);
  }

  /** Those that lead to a node other than an End. */
  private branchesInUse(router: Draft): string[] {
    const waits = this.wiring.all.filter((node) => !this.isEnd(node)).flatMap((node) => node.waits);
    const names = [...new Set(branchesOf(router)?.names)];
    return names.filter((name) =>
      waits.some((wait) => this.names(wait, router) && branchTaken(router, wait) === name),
    );
  }

  private requireOneWayOn(draft: Draft): void {
    const used = this.branchesInUse(draft);
    if (used.length < 2) return;
    throw refusal(
      `Without "${draft.name}", its branches ${used.join(' and ')} would all run. Remove the nodes of all but one first.`,
    );
  }

  private isEnd({ name }: Wired): boolean {
    return this.sketch.drafts.some((draft) => draft.name === name && draft.kind === 'end');
  }

  private isIn({ name }: Wired, container: Draft): boolean {
    return this.sketch.drafts.some((draft) => draft.name === name && isWrittenIn(draft, container));
  }

  /** The branch that a plain `after` means need not be written. */
  private waitOn(draft: Draft, branch?: string): Wait {
    return { node: draft.name!, branch: branch === branchesOf(draft)?.plain ? undefined : branch };
  }

  /** A loop with a `body` may be waited for under its own name or its End's. */
  private names({ node }: Wait, draft: Draft): boolean {
    return node === draft.name || node === this.sketch.exitOf(draft);
  }

  private leaves(wait: Wait, draft: Draft, branch?: string, on?: Outcome): boolean {
    return this.names(wait, draft) && wait.on === on && branchTaken(draft, wait) === branch;
  }

  private freeName({ type }: NodeType): string {
    const words = type.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
    const stem = words[0].toUpperCase() + words.slice(1);
    for (let number = 1; ; number++) {
      const name = number === 1 ? stem : `${stem} ${number}`;
      const isFree = !this.sketch.has(name) && (type !== FOR_EACH.type || !this.sketch.has(`End ${name}`));
      if (isFree) return name;
    }
  }
}

interface Addition {
  type: string;
  after?: string;
  undoes?: string;
  catches?: string;
  into?: Path;
  at?: Point;
}

/** Where a new node goes. */
interface Slot extends Pick<Wired, 'list' | 'waits'> {
  at: number;
  /** Makes the nodes that it displaces wait for this instead. */
  followers(last: Wait): void;
}

function startOf(type: NodeType): JsonObject {
  if (type === FOR_EACH) return { config: { sourceArray: '' }, body: [] };
  return type === TRANSACTION ? { body: [] } : {};
}

function isWrittenIn({ path }: Draft, container: Draft): boolean {
  return container.path.every((step, at) => path[at] === step);
}

function leadsTo(edges: DiagramEdge[], start: string, goal: string): boolean {
  const reached = new Set([start]);
  for (const id of reached) for (const { from, to } of edges) if (from === id) reached.add(to);
  return reached.has(goal);
}
