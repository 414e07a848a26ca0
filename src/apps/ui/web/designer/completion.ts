import { isMap, isNode, isScalar, isSeq, parseDocument, visit } from 'yaml';
import type { Json } from '../../../../platform/values/value';
import type { Catalog, JsonSchema } from '../../api';
import { alternativesOf, asSchema } from './schemas';

export interface Suggestion {
  label: string;
  /** What is inserted, if that is more than the label. */
  apply?: string;
  info?: string;
}

const MARK = 'FanfoldCaret';
const NODE_LISTS = ['nodes', 'body', 'undo'];

/** What the schema allows in the place of the word from `from` to `to`. */
export function suggest(text: string, from: number, to: number, catalog: Catalog): Suggestion[] {
  // With a mark in the word's place the text mostly parses, and the mark shows where in the document that is.
  const read = (mark: string): unknown =>
    parseDocument(text.slice(0, from) + mark + text.slice(to), { uniqueKeys: false }).contents;
  const line = text.slice(text.lastIndexOf('\n', from - 1) + 1, from);
  const mayBeKey = /(^[\s-]*|[{,]\s*)$/.test(line);
  const hasColon = /^ *:/.test(text.slice(to));
  const names = (): string[] => namesIn(read(MARK));

  const within = (node: unknown, schemas: JsonSchema[], key?: string): Suggestion[] => {
    const all = schemas.flatMap(spread);
    if (isSeq(node)) {
      const items = all.map((schema) => (NODE_LISTS.includes(key!) ? catalog.node : asSchema(schema.items)));
      return node.items.flatMap((item) => within(item, items, key));
    }
    if (isScalar(node) && node.value === MARK) {
      if (key === 'after' || key === 'node') return names().map((label) => ({ label }));
      return all.flatMap(valuesOf);
    }
    if (!isMap(node)) return [];
    const fitting = all.filter(({ properties = {} }) =>
      Object.entries(properties).every(([name, own]) =>
        [undefined, MARK, asSchema(own).const ?? node.get(name)].includes(node.get(name)),
      ),
    );
    return node.items.flatMap((pair): Suggestion[] => {
      const name = String(pair.key);
      if (name === MARK) {
        return fitting
          .flatMap(({ properties = {} }) => Object.entries(properties))
          .filter(([label]) => !node.has(label))
          .map(([label, own]) => ({
            label,
            apply: hasColon ? label : `${label}: `,
            info: asSchema(own).description,
          }));
      }
      const isNodeKey = all.includes(catalog.node);
      if (isNodeKey && name === 'type' && node.get('type') === MARK) {
        return catalog.types.map(({ type, description }) => ({ label: type, info: description }));
      }
      if (isNodeKey && name === 'config') {
        const spelling = node.get('type') as string;
        const type = catalog.types.find((each) => each.type === spelling || each.aliases.includes(spelling));
        return within(pair.value, [type?.config ?? {}]);
      }
      const inner = fitting.map((schema) =>
        asSchema(schema.properties?.[name] ?? schema.additionalProperties),
      );
      // A config may have a `body` or an `after` of its own.
      return within(
        pair.value,
        inner,
        isNodeKey || all.includes(catalog.document) || key === 'after' ? name : undefined,
      );
    });
  };

  const found = [
    ...(mayBeKey && !hasColon ? within(read(`${MARK}: 0`), [catalog.document]) : []),
    ...within(read(MARK), [catalog.document]),
  ];
  return [...new Map(found.map((each) => [each.label, each])).values()];
}

function spread(schema: JsonSchema): JsonSchema[] {
  return [schema, ...alternativesOf(schema).flatMap(spread)];
}

function valuesOf(schema: JsonSchema): Suggestion[] {
  const constant = schema.const === undefined ? [] : [schema.const];
  const values =
    (schema.enum as Json[] | undefined) ?? (schema.type === 'boolean' ? [true, false] : constant);
  return values.map((value) => ({ label: String(value), info: schema.description }));
}

function namesIn(document: unknown): string[] {
  const names: string[] = [];
  if (isNode(document)) {
    visit(document, {
      Map: (_, map) => void (map.has('name') && map.has('type') && names.push(String(map.get('name')))),
    });
  }
  return names;
}
