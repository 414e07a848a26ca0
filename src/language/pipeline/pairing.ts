import { placeOf, siblingsOf, type Draft, type Drafts } from './draft';
import type { Findings } from './findings';
import type { Link } from './links';

type Arc = [from: Draft, to: Draft];

/** Gives each For-Each without a `body` its End, and moves the nodes between the two into its body. */
export function pairLoops(drafts: Drafts, links: Link[], findings: Findings): void {
  const arcs = links.map(({ from, to }) => siblingsOf(from, to)).filter((arc) => arc !== undefined);
  const pair = (list: Draft[]): Draft[] => {
    if (!list.some((draft) => isOpen(draft) || draft.kind === 'end')) return list;
    const own = arcs.filter(([from]) => from.parent === list[0].parent);
    return new Pairing(list, own, findings).run();
  };
  for (const draft of drafts.all.filter(({ body }) => body.length)) draft.body = pair(draft.body);
  drafts.top = pair(drafts.top);
}

function isOpen(draft: Draft): boolean {
  return draft.kind === 'loop' && !draft.end;
}

function loopIdOf({ config: { loopId } }: Draft): string | undefined {
  return typeof loopId === 'string' && loopId ? loopId : undefined;
}

function neighbours(arcs: Arc[], direction: 'before' | 'after'): Map<Draft, Draft[]> {
  const map = new Map<Draft, Draft[]>();
  for (const [from, to] of arcs) {
    const [key, value] = direction === 'after' ? [from, to] : [to, from];
    (map.get(key) ?? map.set(key, []).get(key)!).push(value);
  }
  return map;
}

/** The starts, and all that can be reached from them. */
function reach(starts: Draft[], next: Map<Draft, Draft[]>): Set<Draft> {
  const reached = new Set(starts);
  for (const draft of reached) for (const neighbour of next.get(draft) ?? []) reached.add(neighbour);
  return reached;
}

/** The pairing of one list. A loop that is paired shrinks to one node, so the loop around it sees no other End. */
class Pairing {
  /** Each node comes after all that it waits for. */
  private readonly order: Draft[];
  private readonly ends: Draft[];

  constructor(
    private list: Draft[],
    private arcs: Arc[],
    private readonly findings: Findings,
  ) {
    const before = neighbours(arcs, 'before');
    const placed = new Set<Draft>();
    const place = (draft: Draft): void => {
      if (placed.has(draft)) return;
      before.get(draft)?.forEach(place);
      placed.add(draft);
    };
    list.forEach(place);
    this.order = [...placed];
    this.ends = this.order.filter(({ kind }) => kind === 'end');
  }

  run(): Draft[] {
    for (const loop of this.order.filter(isOpen).reverse()) this.close(loop);
    for (const end of this.ends.filter((each) => each.parent?.end !== each)) {
      const id = loopIdOf(end);
      const wanted = id === undefined ? 'forEach without a body' : `forEach with the loopId "${id}"`;
      this.unpaired(end, `This End has no For-Each to close: no open ${wanted} leads to it.`);
    }
    return this.list;
  }

  private close(loop: Draft): void {
    const after = neighbours(this.arcs, 'after');
    const following = reach([loop], after);
    const reachable = this.ends.filter((end) => following.has(end));
    const id = loopIdOf(loop);
    const isNamed = id !== undefined && this.ends.some((end) => loopIdOf(end) === id);
    const end = reachable.find((each) => loopIdOf(each) === (isNamed ? id : undefined));

    // A loop with no End still takes in what follows it, or each `$item` there would be a finding too.
    const beyond = reach(end ? [end] : reachable, after);
    const body = this.list.filter((draft) => draft !== loop && following.has(draft) && !beyond.has(draft));
    if (end) this.markOrphans(loop, end, body);
    else {
      const wanted = id === undefined ? 'an endForEach' : `an endForEach with the loopId "${id}"`;
      this.unpaired(
        loop,
        `This For-Each has no End. Give it a "body", or a path to ${wanted} at its own level.`,
      );
    }
    loop.end = end;
    loop.body = body;
    this.shrink(loop, new Set(end ? [...body, end] : body));
  }

  private markOrphans(loop: Draft, end: Draft, body: Draft[]): void {
    const leading = reach([end], neighbours(this.arcs, 'before'));
    for (const draft of body.filter((each) => !leading.has(each))) {
      draft.orphan = true;
      if (draft.kind === 'end') continue;
      const message = `It follows "${loop.name}" but has no path to "${end.name}", so it will not run.`;
      this.findings.add('ORPHAN_IN_LOOP', placeOf(draft), message);
    }
  }

  private shrink(loop: Draft, inside: Set<Draft>): void {
    for (const draft of inside) draft.parent = loop;
    this.list = this.list.filter((draft) => !inside.has(draft));
    this.arcs = this.arcs
      .filter(([, to]) => !to.orphan)
      .map((arc) => arc.map((draft) => (inside.has(draft) ? loop : draft)) as Arc)
      .filter(([from, to]) => from !== to);
  }

  private unpaired(draft: Draft, message: string): void {
    this.findings.add('UNPAIRED_LOOP', placeOf(draft), message);
  }
}
