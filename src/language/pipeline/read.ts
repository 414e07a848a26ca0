import { isTemplate } from '../expressions/template';
import type { Path } from '../expressions/types';
import type { Registry } from '../../nodes/registry';
import { isObject } from '../../platform/values/collection';
import { LIMITS } from '../../platform/values/limits';
import { didYouMean } from '../../platform/values/suggest';
import type { Json, JsonObject } from '../../platform/values/value';
import { ask, placeOf, type Draft, type Drafts } from './draft';
import type { Findings, Place } from './findings';
import { anyObject, documentSchema, nodeSchema, type NodeSettings } from './schema';
import { mismatches, type Mismatch } from './shape';
import {
  END_FOR_EACH,
  FOR_EACH,
  TRANSACTION,
  allTypes,
  findType,
  isEvaluated,
  type NodeType,
} from './structural-types';

const KINDS = new Map<NodeType | undefined, Draft['kind']>([
  [FOR_EACH, 'loop'],
  [END_FOR_EACH, 'end'],
  [TRANSACTION, 'transaction'],
]);

/** Checks each part of the document by itself, and makes a draft of every node that is at least an object. */
export function readDocument(document: Json, registry: Registry, findings: Findings): Drafts {
  const reader = new DocumentReader(registry, findings);
  if (isObject(document)) reader.read(document as JsonObject);
  else {
    const lead = document === null ? 'The document is empty. ' : '';
    findings.add('INVALID', { path: [] }, `${lead}A pipeline is an object with "name" and "nodes".`);
  }
  return reader.drafts;
}

function countNodes(list: Json | undefined): number {
  if (!Array.isArray(list)) return 0;
  const inside = (node: JsonObject | null): number =>
    countNodes(node?.body) + countNodes(node?.undo) + countNodes(node?.onRemoved);
  return list.reduce<number>((count, node) => count + 1 + inside(node as JsonObject | null), 0);
}

/** Names are keys of plain objects in the engine, and stand next to `_loop` in a result entry. */
function isReserved(name: string): boolean {
  return name in Object.prototype || name === '_loop' || name.startsWith('$fanfold');
}

class DocumentReader {
  readonly drafts: Drafts = { all: [], top: [], finally: [], byName: new Map() };

  constructor(
    private readonly registry: Registry,
    private readonly findings: Findings,
  ) {}

  read(document: JsonObject): void {
    this.report(
      { path: [] },
      mismatches(documentSchema.extend({ connections: anyObject.optional() }), document),
    );
    const count = countNodes(document.nodes) + countNodes(document.finally);
    if (count <= LIMITS.pipelineNodes) {
      this.drafts.top = this.list(document.nodes, ['nodes']);
      this.drafts.finally = this.list(document.finally, ['finally']);
      return;
    }
    const [has, most] = [count, LIMITS.pipelineNodes].map((number) => number.toLocaleString('en'));
    this.invalid({ path: ['nodes'] }, `The pipeline has ${has} nodes, and the limit is ${most}.`);
  }

  private list(nodes: Json | undefined, path: Path, parent?: Draft): Draft[] {
    if (!Array.isArray(nodes)) return [];
    return nodes.flatMap((node, at) => {
      if (isObject(node)) return this.node(node as JsonObject, [...path, at], parent);
      const place = { path: [...path, at], node: parent?.name };
      this.invalid(place, 'A node is an object with "name" and "type".');
      return [];
    });
  }

  private node(node: JsonObject, path: Path, parent?: Draft): Draft {
    const type = typeof node.type === 'string' ? findType(this.registry, node.type) : undefined;
    const draft = this.add({
      name: typeof node.name === 'string' ? node.name : undefined,
      path,
      kind: KINDS.get(type) ?? 'step',
      type,
      config: isObject(node.config ?? null) ? (node.config as JsonObject) : {},
      after: node.after,
      when: node.when,
      settings: node.settings as NodeSettings | undefined,
      parent,
    });
    this.report(placeOf(draft), mismatches(nodeSchema, node));
    if (node.when !== undefined && typeof node.when !== 'boolean' && !isTemplate(node.when)) {
      this.invalid(placeOf(draft, 'when'), 'when: expected a condition, such as "{{ $item.total > 0 }}".');
    }
    if (type) {
      this.checkKeys(draft, type, node);
      if (isObject(node.config ?? {})) this.checkConfig(draft, type);
    } else if (typeof node.type === 'string') {
      const known = allTypes(this.registry).map((each) => each.type);
      const hint = didYouMean(node.type, known) || ' If a plugin declares it, load that with --plugin.';
      this.invalid(placeOf(draft, 'type'), `Unknown node type "${node.type}".${hint}`);
    }

    // Of an unknown type it cannot be said what its body would see.
    if (type?.hasBody && node.body !== undefined) {
      draft.body = this.list(node.body, [...path, 'body'], draft);
      for (const [at, member] of this.list(node.onRemoved, [...path, 'onRemoved'], draft).entries())
        draft.body.push(Object.assign(member, { onRemoval: true }, !at && { after: member.after ?? [] }));
      const name = draft.name === undefined ? undefined : `End ${draft.name}`;
      if (draft.kind === 'loop')
        draft.end = this.add({ name, path, kind: 'end', config: {}, after: [], parent: draft });
    }
    if (node.undo !== undefined) draft.undo = this.undo(draft, node.undo);
    return draft;
  }

  private undo(owner: Draft, nodes: Json): Draft {
    const undo: Draft = {
      ...{
        kind: 'undo',
        index: -1,
        path: [...owner.path, 'undo'],
        config: {},
        body: [],
        edges: [{ from: owner }],
      },
      // Pairing may yet move the owner into a loop, or leave it out.
      get parent() {
        return owner.parent;
      },
      get orphan() {
        return owner.orphan;
      },
    };
    undo.body = this.list(nodes, undo.path, undo);
    for (const [at, draft] of undo.body.entries()) if (at) draft.edges.push({ from: undo.body[at - 1] });
    return undo;
  }

  private add(fields: Omit<Draft, 'index' | 'body' | 'edges'>): Draft {
    const { all, byName } = this.drafts;
    const draft: Draft = { ...fields, index: all.length, body: [], edges: [] };
    all.push(draft);
    const { name } = draft;
    if (name === undefined) return draft;

    const first = byName.get(name);
    if (!first) byName.set(name, draft);
    const generated = [first, draft].filter((each) => each?.kind === 'end' && !each.type);
    if (isReserved(name)) this.invalid(placeOf(draft, 'name'), `The name "${name}" is reserved.`);
    else if (first && generated.length === 1) {
      const message = `Duplicate name "${name}": a For-Each with a body gives that name to its own End node.`;
      this.invalid(placeOf(generated[0] === draft ? first : draft, 'name'), message);
    } else if (first && !generated.length) {
      this.invalid(placeOf(draft, 'name'), `Duplicate name "${name}": each node needs a name of its own.`);
    }
    return draft;
  }

  /** The node keys that only some types take. */
  private checkKeys(draft: Draft, type: NodeType, node: JsonObject): void {
    const refuse = (key: string, message: string): void => {
      if (node[key] !== undefined) this.invalid({ ...placeOf(draft, key), atKey: true }, message);
    };
    if (!type.hasBody) refuse('body', `Only forEach and transaction have a body, and this is ${type.type}.`);
    if (type !== FOR_EACH || node.body === undefined)
      refuse('onRemoved', 'onRemoved belongs on a forEach that has a body.');
    if (type === END_FOR_EACH) refuse('when', '"when" belongs on the For-Each, not on its End.');
    if (type === TRANSACTION && node.body === undefined) this.invalid(placeOf(draft), 'body is required.');
  }

  private checkConfig(draft: Draft, type: NodeType): void {
    const { config } = draft;
    const options = { prefix: ['config'], isEvaluated: (field: string) => isEvaluated(type, field) };
    this.report(placeOf(draft, 'config'), mismatches(type.config, config, options));

    const conflict = ask(() => type.conflict?.(config));
    if (conflict) this.invalid(placeOf(draft, 'config', conflict.field), conflict.message);

    const source = config.sourceArray;
    const isBlank =
      typeof source === 'string' ? !source.trim() : source === null && config.onNull !== 'empty';
    if (type === FOR_EACH && isBlank) {
      const message =
        'config.sourceArray is empty. It needs a list, an object, or a template that gives one.';
      this.invalid(placeOf(draft, 'config', 'sourceArray'), message);
    }
  }

  private report(base: Place, found: Mismatch[]): void {
    for (const { path, message, atKey } of found)
      this.invalid({ node: base.node, path: [...base.path, ...path], atKey }, message);
  }

  private invalid(place: Place, message: string): void {
    this.findings.add('INVALID', place, message);
  }
}
