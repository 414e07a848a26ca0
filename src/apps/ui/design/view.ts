import { LineCounter, isNode, parseDocument } from 'yaml';
import { allNodes, hasWrites } from '../../../engine/plan';
import type { Registry } from '../../../nodes/registry';
import { compile, describeNodeTypes, parseText, type Finding } from '../../../language/pipeline';
import { documentSchema, nodeSchema } from '../../../language/pipeline/schema';
import { jsonSchemaOf } from '../../../language/pipeline/shape';
import { findType } from '../../../language/pipeline/structural-types';
import { isObject } from '../../../platform/values/collection';
import type { JsonObject } from '../../../platform/values/value';
import type { Catalog, Design, DesignFinding, DesignNode } from '../api';
import { Sketch, connectionFieldsOf } from './sketch';

export function catalogOf(registry: Registry): Catalog {
  return {
    types: describeNodeTypes(registry).map((type) => ({
      ...type,
      connectionFields: connectionFieldsOf(findType(registry, type.type)),
    })),
    node: jsonSchemaOf(nodeSchema),
    document: jsonSchemaOf(documentSchema),
  };
}

export function designOf(text: string, registry: Registry): Design {
  const { enabled, findings, plan } = compile(text, registry);
  const { value = null } = parseText(text);
  const { diagram } = new Sketch(value, registry);
  const writers = [...allNodes([...(plan?.outline.graph ?? []), ...(plan?.outline.finally ?? [])])]
    .filter((node) => node.kind === 'step' && hasWrites(node))
    .map(({ name }) => name);
  const design = { text, enabled, findings: onTiles(findings, diagram.nodes, text), diagram, writers };
  if (!isObject(value)) return design;
  const { nodes, ...document } = value as JsonObject;
  return { ...design, document };
}

/** A finding names its node, but a name may be shared or missing. Its place in the text then tells. */
function onTiles(findings: Finding[], tiles: DesignNode[], text: string): DesignFinding[] {
  if (!findings.length) return [];
  const lineCounter = new LineCounter();
  const tree = parseDocument(text, { lineCounter, uniqueKeys: false });
  return findings.map((finding) => {
    const { node, line = 1, column = 1 } = finding;
    const named = tiles.filter(({ name }) => name === node);
    if (named.length === 1) return { ...finding, tile: named[0].id };
    const offset = lineCounter.lineStarts[line - 1] + column - 1;
    const around = tiles.findLast(({ path, generated }) => {
      const written: unknown = tree.getIn(path, true);
      return !generated && isNode(written) && written.range![0] <= offset && offset < written.range![1];
    });
    return { ...finding, tile: around?.id };
  });
}
