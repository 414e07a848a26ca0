import { isScalar } from 'yaml';
import { z } from 'zod';
import type { Registry } from '../../../nodes/registry';
import { parseText } from '../../../language/pipeline';
import { loopsAround } from '../../../language/pipeline/draft';
import type { Json } from '../../../platform/values/value';
import { changedThroughAnchors } from './anchors';
import type { Shelf } from './comments';
import { GraphEditor } from './graph-editor';
import { mentions, withNewNames } from './renaming';
import { Sketch, branchesOf, connectionFieldsOf } from './sketch';
import { Source, refusal, valueAt } from './source';

const point = z.object({ x: z.int(), y: z.int() });
const path = z.array(z.union([z.string(), z.int().min(0)])).min(1);
const outcome = z.enum(['success', 'failure', 'always']).optional();
const edge = { from: z.string(), to: z.string(), branch: z.string().optional(), on: outcome };

export const editSchema = z.discriminatedUnion('op', [
  z.object({
    op: z.literal('add'),
    type: z.string(),
    after: z.string().optional(),
    undoes: z.string().optional(),
    catches: z.string().optional(),
    // The list whose last node it becomes. By default `nodes`.
    into: path.optional(),
    at: point.optional(),
  }),
  z.object({ op: z.literal('remove'), id: z.string() }),
  z.object({ op: z.literal('connect'), ...edge }),
  z.object({ op: z.literal('disconnect'), ...edge }),
  // Gives an edge another `on`, or none.
  z.object({ op: z.literal('leadOn'), ...edge, becomes: outcome }),
  z.object({ op: z.literal('rename'), id: z.string(), name: z.string() }),
  z.object({ op: z.literal('renameKey'), path, name: z.string() }),
  // With no value it removes the key.
  z.object({
    op: z.literal('set'),
    path,
    value: z.custom<Json>().optional(),
  }),
  // The nodes that are not listed lose their positions.
  z.object({ op: z.literal('place'), positions: z.array(z.tuple([z.string(), point])) }),
]);

export type Edit = z.infer<typeof editSchema>;
type EditOf<Op> = Extract<Edit, { op: Op }>;

export interface Edited {
  text: string;
  shelf: Shelf;
  /** The node that the edit added. */
  added?: string;
  /** What the user should look at, since the edit could not see to it. */
  caution?: string;
}

export function applyEdit(text: string, edit: Edit, registry: Registry, shelf: Shelf = []): Edited {
  const edited = carryOut(text, edit, registry, shelf);
  const sharing = changedThroughAnchors(text, edited.text, registry).map((name) => `"${name}"`);
  if (!sharing.length) return edited;
  const caution = `That also changed ${sharing.join(', ')}, through a YAML anchor. If it should not, undo it.`;
  return { ...edited, caution: [edited.caution ?? [], caution].flat().join('\n') };
}

function carryOut(text: string, edit: Edit, registry: Registry, shelf: Shelf): Edited {
  const source = new Source(text, shelf);
  const sketch = new Sketch(source.value, registry);
  const rewire = <Result>(change: (graph: GraphEditor) => Result): Result => {
    const graph = new GraphEditor(source, sketch);
    const result = change(graph);
    graph.write();
    return result;
  };

  switch (edit.op) {
    case 'set':
      return set(source, sketch, edit, registry);
    case 'rename':
      return rename(source, sketch, edit, registry);
    case 'add': {
      const added = rewire((graph) => graph.add(registry, edit));
      return { ...source.finish(), added };
    }
    case 'place':
      place(source, sketch, edit);
      break;
    case 'remove':
      // While names are missing or shared, it cannot be said which node an `after` means.
      if (sketch.hasClearNames) rewire((graph) => graph.remove(edit.id));
      else source.set(sketch.find(edit.id).draft.path, undefined);
      break;
    case 'leadOn': {
      const stayed = rewire((graph) => graph.leadOn(edit, edit.becomes)).map((name) => `"${name}"`);
      if (!stayed.length) break;
      const caution = `A success of "${edit.from}" still leads to ${stayed.join(', ')}. To run that after "${edit.to}" too, connect the two.`;
      return { ...source.finish(), caution };
    }
    case 'renameKey':
      renameKey(source, sketch, edit);
      break;
    default:
      rewire((graph) => graph[edit.op](edit));
  }
  return source.finish();
}

function place(source: Source, sketch: Sketch, edit: EditOf<'place'>): void {
  const positions = new Map(edit.positions);
  for (const { id, path, generated, position: old } of sketch.diagram.nodes) {
    const position = positions.get(id);
    const isSame = position?.x === old?.x && position?.y === old?.y;
    if (!generated && !isSame) source.set([...path, 'position'], position);
  }
}

/** If it is the name of a connection, the nodes that use it follow. */
function renameKey(source: Source, sketch: Sketch, { path, name }: EditOf<'renameKey'>): void {
  const [holder, old] = [path.slice(0, -1), path.at(-1)];
  if (name === old) return;
  if (!name) throw refusal('It needs a name.');
  if (valueAt(source.value, [...holder, name]) !== undefined) throw refusal(`The name "${name}" is taken.`);
  const pair = source.mapAt(holder).items.find(({ key }) => String(key) === old);
  if (!isScalar(pair?.key)) throw refusal(`"${old}" is not written here. Rename it under Source.`);
  pair.key.value = name;
  for (const { type, config, path: node } of holder.join() === 'connections' ? sketch.drafts : []) {
    for (const field of connectionFieldsOf(type))
      if (config[field] === old) source.set([...node, 'config', field], name);
  }
}

/** If the value is the name of a branch, the edges from that branch follow it. */
function set(source: Source, sketch: Sketch, { path, value }: EditOf<'set'>, registry: Registry): Edited {
  const old = valueAt(source.value, path);
  const router = sketch.drafts.findLast(
    (draft) => branchesOf(draft) && draft.path.every((step, at) => path[at] === step),
  );
  const names = router ? branchesOf(router)!.names : [];
  source.set(path, value);
  if (typeof old !== 'string' || old === value || !names.includes(old) || !sketch.hasClearNames) {
    return source.finish();
  }
  const after = new Sketch(parseText(source.toString()).value!, registry).drafts[router!.index];
  if (branchesOf(after)?.names.includes(old) !== false || path[router!.path.length] !== 'config') {
    return source.finish();
  }
  if (typeof value !== 'string') throw refusal('A branch needs a name.');
  if (names.includes(value)) throw refusal(`"${router!.name}" has a branch "${value}" already.`);
  const graph = new GraphEditor(source, sketch);
  graph.renameBranch(router!, old, value);
  graph.write();
  return source.finish(new Map([[old, value]]));
}

function rename(source: Source, sketch: Sketch, { id, name }: EditOf<'rename'>, registry: Registry): Edited {
  if (!name.trim()) throw refusal('A node needs a name.');
  const { draft } = sketch.find(id);
  if (!sketch.hasClearNames) {
    source.set([...draft.path, 'name'], name);
    return source.finish();
  }
  if (name === draft.name) return source.finish();

  const graph = new GraphEditor(source, sketch);
  const names = new Map(graph.rename(id, name));
  const ends = loopsAround(draft).flatMap(({ end }) => end?.name ?? []);
  source.replaceText((text) => withNewNames(text, { names, ends }));
  graph.write();
  const edited = source.finish(names);

  // A script, or a loop over another's results, can hold the name in ways that no rule could follow.
  const spellsOld = (text: string): boolean => {
    const others = [...sketch.drafts.map((each) => each.name!), ...names.values()];
    const longer = others.filter((other) => other !== id && other.includes(id));
    return mentions(
      longer.reduce((rest, other) => rest.replaceAll(other, '…'), text),
      id,
    );
  };
  const readers = new Sketch(parseText(edited.text).value!, registry).drafts
    .filter(({ config, when }) => stringsIn([config, when ?? null]).some(spellsOld))
    .map((reader) => `"${reader.name}"`);
  if (!readers.length) return edited;
  return {
    ...edited,
    caution: `"${id}" still stands in ${readers.join(', ')}. Change it there if it means this node.`,
  };
}

function stringsIn(value: Json): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value ? Object.values(value).flatMap(stringsIn) : [];
}
