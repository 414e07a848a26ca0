import type { Registry } from '../../../nodes/registry';
import { ask, type Draft } from '../../../language/pipeline/draft';
import { Findings } from '../../../language/pipeline/findings';
import { readLinks } from '../../../language/pipeline/links';
import { pairLoops } from '../../../language/pipeline/pairing';
import { readDocument } from '../../../language/pipeline/read';
import { nodeSchema } from '../../../language/pipeline/schema';
import { FanfoldError } from '../../../platform/values/errors';
import type { Json, JsonObject } from '../../../platform/values/value';
import type { DesignNode, Diagram, DiagramEdge } from '../api';
import { commitOf, framingEdges, reservedId, undoEdges } from '../diagram';

/** A document's nodes and edges as the compiler's first passes see them, which they do whatever its faults. */
export class Sketch {
  readonly diagram: Diagram<DesignNode>;
  readonly drafts: Draft[];
  private readonly byName: Map<string, Draft>;
  /** The nodes in each `body` as it is written, before the loops are paired. */
  private readonly bodies: Map<Draft, Draft[]>;

  constructor(
    private readonly document: Json,
    registry: Registry,
  ) {
    const ignored = new Findings();
    const drafts = readDocument(document, registry, ignored);
    const links = readLinks(drafts, ignored);
    this.drafts = drafts.all;
    this.byName = drafts.byName;
    const containers = drafts.all.filter(({ end, kind }) => end || kind === 'transaction');
    this.bodies = new Map(containers.map((draft) => [draft, draft.body]));
    pairLoops(drafts, links, ignored);

    // For an `after` that it cannot use, the compiler takes the node before, which the file does not say.
    const said = links.filter(
      ({ to, place }) => to.after === undefined || place.path.length > to.path.length,
    );
    const edges = said.map((link): DiagramEdge => {
      const { from, to, on } = link;
      const leaves = !from.path.every((step, at) => to.path[at] === step);
      return {
        from: leaves ? this.exitOf(from) : this.idOf(from),
        to: this.idOf(to),
        branch: branchTaken(from, link),
        on,
      };
    });
    for (const [head, body] of this.bodies) {
      const members = body.map((member) => ({ entry: this.idOf(member), exit: this.exitOf(member) }));
      edges.push(...framingEdges(this.idOf(head), this.exitOf(head), members, edges));
    }
    for (const draft of drafts.all) {
      edges.push(...undoEdges(this.exitOf(draft), draft.undo?.body.map((step) => this.idOf(step)) ?? []));
    }
    const linked = (draft: Draft): number => said.filter(({ to }) => to === draft).length;
    this.diagram = { nodes: drafts.all.flatMap((draft) => this.tilesOf(draft, linked(draft), edges)), edges };
  }

  /** The written node behind a tile. `isExit` is false only for the head of a `body`, whose edges lead inside. */
  find(id: string): { draft: Draft; isExit: boolean } {
    const written = this.drafts.filter((draft) => !isGenerated(draft));
    const draft = written.find((each) => this.idOf(each) === id || this.exitOf(each) === id);
    if (!draft) throw new FanfoldError('NOT_FOUND', `The pipeline has no node "${id}".`);
    return { draft, isExit: this.exitOf(draft) === id };
  }

  idOf(draft: Draft): string {
    return this.hasOwnName(draft) ? draft.name! : reservedId(draft.index);
  }

  /** The tile from which the edges to the nodes after it start. */
  exitOf(draft: Draft): string {
    if (!this.bodies.has(draft)) return this.idOf(draft);
    return draft.end ? this.idOf(draft.end) : commitOf(this.idOf(draft)).id;
  }

  /** Each node has a name, and no other has the same. */
  get hasClearNames(): boolean {
    return this.drafts.every((draft) => this.hasOwnName(draft));
  }

  private hasOwnName(draft: Draft): boolean {
    return !!draft.name && this.byName.get(draft.name) === draft;
  }

  has(name: string): boolean {
    return this.byName.has(name);
  }

  private tilesOf(draft: Draft, linked: number, edges: DiagramEdge[]): DesignNode[] {
    const { path, orphan } = draft;
    const undone = undoneBy(draft);
    const { parent } = undone ?? draft;
    const generated = isGenerated(draft);
    const node = path.reduce<Json>((value, step) => (value as JsonObject)[step], this.document) as JsonObject;
    const written = generated ? {} : { ...node };
    // The nodes in these have tiles of their own.
    if (draft.body.length) delete written.body;
    if (draft.body.some(({ onRemoval }) => onRemoval)) delete written.onRemoved;
    if (draft.undo?.body.length) delete written.undo;
    const kind = draft.kind as DesignNode['kind'];
    const leadsOnAny = edges.some(({ from, branch }) => from === this.idOf(draft) && branch === undefined);
    const branches = branchesOf(draft);
    const tile: DesignNode = {
      id: this.idOf(draft),
      name: draft.name ?? '',
      type: generated ? 'endForEach' : (draft.type?.type ?? String(written.type ?? '')),
      // An End that closes nothing is drawn as any other node.
      kind: kind === 'end' && parent?.end !== draft ? 'step' : kind,
      parent: parent && this.idOf(parent),
      branches: branches && [...new Set(branches.names), ...(branches.plain && !leadsOnAny ? [] : [null])],
      position: nodeSchema.shape.position.safeParse(written.position).data,
      undoes: undone && this.idOf(undone),
      part: generated ? undefined : partOf(draft),
      generated,
      orphan,
      hasLooseEdge: draft.after !== undefined && linked < [draft.after].flat().length,
      path,
      written,
    };
    return kind === 'transaction' ? [tile, { ...commitOf(tile.id), path, written: {} }] : [tile];
  }
}

/** The node in whose `undo` this one is. */
export function undoneBy({ parent }: Draft): Draft | undefined {
  return parent?.kind === 'undo' ? parent.edges[0].from : undefined;
}

export function partOf({ path }: Draft): DesignNode['part'] {
  return (['onRemoved', 'finally'] as const).find((key) => key === path.at(-2));
}

export function connectionFieldsOf(type: Draft['type']): string[] {
  return Object.entries(type?.fields ?? {}).flatMap(([field, mode]) => (mode === 'connection' ? field : []));
}

export function isGenerated({ kind, type }: Draft): boolean {
  return kind === 'end' && !type;
}

/** The branch from which an edge starts. A node that failed has taken none. */
export function branchTaken(
  from: Draft,
  { branch, on }: Pick<DiagramEdge, 'branch' | 'on'>,
): string | undefined {
  return branch ?? (on === 'failure' || on === 'always' ? undefined : branchesOf(from)?.plain);
}

export function branchesOf({ type, config }: Draft): { names: string[]; plain?: string } | undefined {
  return ask(() => type?.branches?.(config));
}
