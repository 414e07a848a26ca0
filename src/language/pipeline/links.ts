import { didYouMean } from '../../platform/values/suggest';
import {
  ask,
  isInside,
  isLeftOut,
  placeOf,
  siblingsOf,
  type Draft,
  type DraftEdge,
  type Drafts,
} from './draft';
import { isInFinally } from './finally';
import type { Findings, Place } from './findings';
import { edgeSchema } from './schema';

const MOST_NAMES_IN_A_CYCLE = 12;

/** An `after` as it was written, or implied by the order. It may cross into a loop. */
export interface Link {
  from: Draft;
  to: Draft;
  /** As written. A plain `after` has none. */
  branch?: string;
  on?: DraftEdge['on'];
  place: Place;
}

/** Resolves every `after`. The links that it gives have no cycle: one that would close a cycle is left out. */
export function readLinks(drafts: Drafts, findings: Findings): Link[] {
  const links: Link[] = [];
  for (const list of [drafts.top, drafts.finally, ...drafts.all.map(({ body }) => body)]) {
    list.forEach((to, at) => {
      const written = to.after === undefined ? undefined : writtenLinks(to, drafts, findings);
      for (const link of written ?? []) links.push(link);
      if (!written && at) links.push({ from: list[at - 1], to, place: placeOf(to) });
    });
  }
  return withoutCycles(links, findings);
}

/** Undefined if none is usable. The default then stands in, so that one slip gives one finding. */
function writtenLinks(to: Draft, { byName }: Drafts, findings: Findings): Link[] | undefined {
  const edges = Array.isArray(to.after) ? to.after : [to.after];
  const links = edges.flatMap((edge, at): Link[] => {
    const parsed = edgeSchema.safeParse(edge).data;
    if (parsed === undefined) return [];
    const { node, branch, on } = typeof parsed === 'string' ? { node: parsed } : parsed;
    const place = Array.isArray(to.after) ? placeOf(to, 'after', at) : placeOf(to, 'after');
    const from = byName.get(node);
    const refusal = from
      ? whyNotWaitFor(from, to)
      : `after: there is no node "${node}".${didYouMean(node, [...byName.keys()])}`;
    if (!from || refusal) {
      findings.add('INVALID', place, refusal!);
      return [];
    }
    const link = { from, to, branch: branch?.toString(), on, place };
    checkBranch(link, findings);
    if (on && on !== 'success' && branch !== undefined) {
      findings.add(
        'INVALID',
        place,
        `after: a node that fails takes no branch, so "branch" cannot go with "on: ${on}".`,
      );
    }
    return [link];
  });
  return links.length || !edges.length ? links : undefined;
}

function whyNotWaitFor(from: Draft, to: Draft): string | undefined {
  if (isInFinally(from) !== isInFinally(to))
    return `after: finally begins when all other nodes have ended, so "${to.name}" cannot wait for "${from.name}".`;
  const node = from.parent?.end === from ? from.parent : from;
  if (node === to || (node !== from && isInside(to, node))) {
    return `after: "${to.name}" cannot wait for "${from.name}", since that is a cycle.`;
  }
  const { parent } = node;
  if (parent?.kind === 'undo') return `after: "${from.name}" is part of an undo, which nothing can wait for.`;
  if (!parent || isInside(to, parent)) return undefined;
  return `after: "${from.name}" is inside "${parent.name}". Wait for "${(parent.end ?? parent).name}" instead.`;
}

function checkBranch({ from, branch, place }: Link, findings: Findings): void {
  const { type, config, name } = from;
  if (branch === undefined || (!type && from.kind === 'step')) return;
  const names = type?.branches ? ask(() => type.branches!(config).names) : [];
  if (!names || names.includes(branch)) return;
  const hint = names.length ? `Its branches are: ${names.join(', ')}.` : 'It does not route.';
  findings.add('INVALID', place, `after: "${name}" has no branch "${branch}". ${hint}`);
}

/** A loop or transaction waits for all that the nodes in it wait for, so a cycle may pass through one. */
function withoutCycles(links: Link[], findings: Findings): Link[] {
  const waits = new Map<Draft, { link: Link; from: Draft }[]>();
  for (const link of links) {
    const [from, to] = siblingsOf(link.from, link.to) ?? [];
    if (from && to) (waits.get(to) ?? waits.set(to, []).get(to)!).push({ link, from });
  }

  const closing = new Set<Link>();
  const done = new Set<Draft>();
  const trail = new Set<Draft>();
  const visit = (draft: Draft): void => {
    if (done.has(draft)) return;
    trail.add(draft);
    let isReported = false;
    for (const { link, from } of waits.get(draft) ?? []) {
      if (!trail.has(from)) {
        visit(from);
        continue;
      }
      closing.add(link);
      if (!isReported) findings.add('INVALID', link.place, describeCycle([...trail], from));
      isReported = true;
    }
    trail.delete(draft);
    done.add(draft);
  };
  // From the last node back, so that the link which is blamed is one that points down the document.
  for (const draft of [...waits.keys()].reverse()) visit(draft);
  return links.filter((link) => !closing.has(link));
}

function describeCycle(trail: Draft[], start: Draft): string {
  const names = [trail.at(-1)!, ...trail.slice(trail.indexOf(start))].map(({ name }) => `"${name}"`);
  if (names.length > MOST_NAMES_IN_A_CYCLE) names.splice(MOST_NAMES_IN_A_CYCLE - 2, Infinity, '…', names[0]);
  return `These nodes form a cycle, each waiting for the next: ${names.join(' → ')}.`;
}

/** Once the loops are paired, turns each link into an edge between two nodes of one scope. */
export function placeEdges(links: Link[], findings: Findings): void {
  const byNode = new Map<Draft, Link[]>();
  for (const link of links) (byNode.get(link.to) ?? byNode.set(link.to, []).get(link.to)!).push(link);

  const hoisted: [Draft, Draft][] = [];
  for (const [node, own] of byNode) {
    if (isLeftOut(node)) continue;
    // The start of the body always leads on, and gives its input only to a root.
    const isRoot = own[0].from === node.parent;
    for (const link of own) {
      const [from, to] = siblingsOf(link.from, node) ?? [];
      if (link.on && (!from || to !== node || isRoot)) {
        const message = `after: "on" holds only between nodes of one level, and "${link.from.name}" is not at the level of "${node.name}".`;
        findings.add('INVALID', link.place, message);
      }
      if (!from || !to) continue;
      if (to !== node || isRoot) hoisted.push([from, to]);
      else addEdge(to, { from, branch: from === link.from ? branchOf(link) : undefined, on: link.on });
      if (to !== node && link.branch !== undefined && own.length === 1) {
        const message = `after: a branch of "${link.from.name}" cannot lead into "${to.name}". Put this "after" on "${to.name}".`;
        findings.add('INVALID', link.place, message);
      }
    }
  }
  for (const [from, to] of hoisted.sort(([a], [b]) => a.index - b.index)) {
    if (!to.edges.some((edge) => edge.from === from)) to.edges.push({ from, orderOnly: true });
  }
}

function branchOf({ from, branch, on }: Link): string | undefined {
  if (on && on !== 'success') return undefined;
  return branch ?? ask(() => from.type?.branches?.(from.config).plain);
}

function addEdge(to: Draft, { from, branch, on }: DraftEdge): void {
  if (to.edges.some((edge) => edge.from === from && edge.branch === branch && edge.on === on)) return;
  to.edges.push({ from, ...(branch !== undefined && { branch }), ...(on && { on }) });
}
