import type { Edge } from '../../engine/plan';
import type { Path } from '../expressions/types';
import type { Json, JsonObject } from '../../platform/values/value';
import type { Place } from './findings';
import type { NodeSettings } from './schema';
import type { NodeType } from './structural-types';

/** A node on its way into the plan. The passes fill it in, and cope with one that has findings. */
export interface Draft {
  /** Its place among all the nodes, in the order of the document. */
  readonly index: number;
  /** Absent if it has no usable name, for which there is a finding. */
  readonly name?: string;
  readonly path: Path;
  /** An `undo` is no node, but stands for the list: it holds those nodes, and waits for the node that they undo. */
  readonly kind: 'step' | 'loop' | 'end' | 'transaction' | 'undo';
  /** Absent if the type is unknown. */
  readonly type?: NodeType;
  readonly config: JsonObject;
  readonly after?: Json;
  readonly when?: Json;
  readonly settings?: NodeSettings;
  /** The loop or transaction around it. Once an End is paired, this is its loop. */
  parent?: Draft;
  body: Draft[];
  undo?: Draft;
  /** It stands in its loop's `onRemoved`, which is kept as a second part of the body. */
  onRemoval?: true;
  /** A loop's End, which is not in its body. */
  end?: Draft;
  /** It follows its loop but has no path to the End, so it is checked and then left out. */
  orphan?: boolean;
  /** The nodes of its own scope that it waits for. */
  edges: DraftEdge[];
}

export interface DraftEdge {
  from: Draft;
  branch?: string;
  orderOnly?: true;
  on?: Edge['on'];
}

export interface Drafts {
  /** In the order of the document, generated Ends included. */
  all: Draft[];
  top: Draft[];
  finally: Draft[];
  byName: Map<string, Draft>;
}

export function placeOf(draft: Draft, ...path: Path): Place {
  return { path: [...draft.path, ...path], node: draft.name };
}

/** The loops and transactions around a node, outermost first. */
export function ancestorsOf(draft: Draft): Draft[] {
  const ancestors: Draft[] = [];
  for (let outer = draft.parent; outer; outer = outer.parent) ancestors.push(outer);
  return ancestors.reverse();
}

export function loopsAround(draft: Draft): Draft[] {
  return ancestorsOf(draft).filter(({ kind }) => kind === 'loop');
}

export function isInside(draft: Draft, container: Draft): boolean {
  let outer = draft.parent;
  while (outer && outer !== container) outer = outer.parent;
  return outer !== undefined;
}

/** Whether it is left out of the plan: an orphan, or a node in one. */
export function isLeftOut(draft: Draft | undefined): boolean {
  return draft !== undefined && (draft.orphan === true || isLeftOut(draft.parent));
}

/** The two nodes of one scope that are, or hold, these two. Undefined if one of them is, or holds, the other. */
export function siblingsOf(a: Draft, b: Draft): [Draft, Draft] | undefined {
  if (a.parent === b.parent) return a === b ? undefined : [a, b];
  const [toA, toB] = [a, b].map((draft) => [...ancestorsOf(draft), draft]);
  const fork = toA.findIndex((draft, depth) => draft !== toB[depth]);
  return toA[fork] && toB[fork] ? [toA[fork], toB[fork]] : undefined;
}

/** Asks a declaration about a config as written. One that is malformed has its finding, and gives no answer. */
export function ask<Answer>(question: () => Answer): Answer | undefined {
  try {
    return question();
  } catch {
    return undefined;
  }
}
