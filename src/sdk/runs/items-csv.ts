import { csvLine } from '../../nodes/files/csv-writer';
import { isObject } from '../../platform/values/collection';
import { keysOf } from '../../platform/values/key-order';
import type { Json, JsonObject } from '../../platform/values/value';
import type { ItemLine } from './item-lines';

export const OWN_COLUMNS = [
  'index',
  'path',
  'status',
  'reason',
  'error',
  'code',
  'attemptCount',
  'durationMs',
  'afterStop',
  'undone',
  'key',
  'itemRef',
  'output',
] as const;

export function fieldsOf(item: Json | undefined): JsonObject {
  if (item === undefined) return {};
  return isObject(item) ? (item as JsonObject) : { item };
}

/** The name of one of our columns, beside those of the items. */
export function ownColumn(column: string, fields: { has(field: string): boolean }): string {
  return fields.has(column) ? ownColumn(`_${column}`, fields) : column;
}

/**
 * Item lines as CSV: first the items' own columns, so that a pipeline can read the file as it read the source,
 * and then what happened. The lines are read twice, since the header needs every column.
 */
export async function* itemsAsCsv(lines: () => AsyncIterable<ItemLine>): AsyncIterable<string> {
  const fields = new Set<string>();
  const used = new Set(['index', 'status', 'error', 'code', 'attemptCount']);
  for await (const line of lines()) {
    for (const field of keysOf(fieldsOf(line.item))) fields.add(field);
    for (const column in line) used.add(column);
  }
  const own = OWN_COLUMNS.filter((column) => used.has(column));
  yield csvLine([...fields, ...own.map((column) => ownColumn(column, fields))]);

  for await (const line of lines()) {
    const item = fieldsOf(line.item);
    const cells = [...fields].map((field) => (Object.hasOwn(item, field) ? item[field] : null));
    yield csvLine([...cells, ...own.map((column) => line[column] ?? null)]);
  }
}
