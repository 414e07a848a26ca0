import { z } from 'zod';
import type { Registry } from '../../nodes/registry';
import type { Json } from '../../values/value';
import { GraphEditor } from './graph-editor';
import { Sketch } from './sketch';
import { Source } from './source';

const point = z.object({ x: z.int(), y: z.int() });
const edge = { from: z.string(), to: z.string(), branch: z.string().optional() };

export const editSchema = z.discriminatedUnion('op', [
  z.object({ op: z.literal('add'), type: z.string(), after: z.string().optional(), at: point.optional() }),
  z.object({ op: z.literal('remove'), id: z.string() }),
  z.object({ op: z.literal('connect'), ...edge }),
  z.object({ op: z.literal('disconnect'), ...edge }),
  z.object({ op: z.literal('rename'), id: z.string(), name: z.string().regex(/\S/, 'A node needs a name.') }),
  // With no value it removes the key.
  z.object({
    op: z.literal('set'),
    path: z.array(z.union([z.string(), z.int().min(0)])).min(1),
    value: z.custom<Json>().optional(),
  }),
  // The nodes that are not listed lose their positions.
  z.object({ op: z.literal('place'), positions: z.array(z.tuple([z.string(), point])) }),
]);

export type Edit = z.infer<typeof editSchema>;

export function applyEdit(text: string, edit: Edit, registry: Registry): { text: string; added?: string } {
  const source = new Source(text);
  const sketch = new Sketch(source.value, registry);
  let added: string | undefined;

  if (edit.op === 'set') source.set(edit.path, edit.value);
  else if (edit.op === 'place') {
    const positions = new Map(edit.positions);
    for (const { id, path, generated, position: old } of sketch.diagram.nodes) {
      const position = positions.get(id);
      const isSame = position?.x === old?.x && position?.y === old?.y;
      if (!generated && !isSame) source.set([...path, 'position'], position);
    }
  } else if (edit.op === 'rename' && !sketch.drafts.every((draft) => sketch.hasOwnName(draft))) {
    // While names are missing or shared, it cannot be said which node a reference means.
    source.set([...sketch.find(edit.id).draft.path, 'name'], edit.name);
  } else {
    const graph = new GraphEditor(source, sketch);
    if (edit.op === 'add') added = graph.add(registry, edit.type, edit.after, edit.at);
    else if (edit.op === 'remove') graph.remove(edit.id);
    else if (edit.op === 'rename') source.replaceText(renaming(new Map(graph.rename(edit.id, edit.name))));
    else graph[edit.op](edit);
    graph.write();
  }
  return { text: source.toString(), added };
}

/** Follows a change of names in `$node["Name"]` and `$node.Name`, and in the `node.Name.…` of a `$logic` rule. */
function renaming(names: Map<string, string>): (text: string) => string {
  return (text) => {
    for (const [old, name] of names) {
      if (text.startsWith(`node.${old}.`)) return `node.${name}.${text.slice(`node.${old}.`.length)}`;
    }
    return text.replace(
      /\$node(?:\[\s*(["'])((?:\\.|[^\\])*?)\1\s*\]|\.(\w+))/g,
      (reference, _quote, quoted?: string, bare?: string) => {
        const name = names.get(bare ?? quoted!.replace(/\\(.)/g, '$1'));
        return name === undefined ? reference : `$node[${JSON.stringify(name)}]`;
      },
    );
  };
}
