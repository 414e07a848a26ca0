import { isDeepStrictEqual } from 'node:util';
import { isNode, parseDocument } from 'yaml';
import type { Registry } from '../../../nodes/registry';
import { parseText } from '../../../language/pipeline';
import { Sketch } from './sketch';

/** The nodes that an edit changed without touching their text, as it does through a YAML anchor. */
export function changedThroughAnchors(before: string, after: string, registry: Registry): string[] {
  if (!/[:,[-]\s*\*\S/.test(before)) return [];
  const [old, now] = [before, after].map((text) => {
    const tree = parseDocument(text, { uniqueKeys: false });
    const { nodes } = new Sketch(parseText(text).value ?? null, registry).diagram;
    return nodes.map(({ name, path, written }) => {
      const node: unknown = tree.getIn(path, true);
      return { name, written, text: isNode(node) ? text.slice(node.range![0], node.range![1]).trim() : '' };
    });
  });
  const was = new Map(old.map((node) => [node.name, node]));
  return now
    .filter(
      ({ name, text, written }) =>
        was.get(name)?.text === text && !isDeepStrictEqual(was.get(name)!.written, written),
    )
    .map(({ name }) => name);
}
