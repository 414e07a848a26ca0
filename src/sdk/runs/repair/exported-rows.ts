import { isDeepStrictEqual } from 'node:util';
import { fileError, quote } from '../../../nodes/files/errors';
import { isJsonObject, setOwn, type Json, type JsonObject } from '../../../platform/values/value';
import { OWN_COLUMNS, fieldsOf, ownColumn } from '../items-csv';
import { isUnedited, readCell } from './edited-cell';
import type { Export } from './items-file';

/** One row of an export. */
export interface ExportedRow {
  /** The item's index, or its path such as `8.3`. */
  place: string;
  error?: string;
  /** Its `itemRef`. A row that was written by hand, or by an earlier release, has none. */
  ref?: string;
  /** The item that the row stands for. What the row has as it was `exported` is taken from `current`. */
  itemFrom(current: Json, exported: Json): Json;
}

/** `items` are some of the loop's own, which tell their columns from ours and give those their types. */
export function rowsOf(file: Export, items: Json[]): ExportedRow[] {
  return file.isTable ? tableRows(file, items) : file.rows.map((row, at) => lineRow(file.name, row, at));
}

/** Items may have a field of that name too. Ours then comes last, with an underscore. */
export function refIn(row: JsonObject): string | undefined {
  const [, cell] = Object.entries(row).findLast(([column]) => /^_*itemRef$/i.test(column.trim())) ?? [];
  return (typeof cell === 'string' && cell.trim()) || undefined;
}

function placeOf(where: string, index: Json | undefined, path: Json | undefined): string {
  const place = Array.isArray(path) ? path.join('.') : String(path || wholeNumber(index)).trim();
  const indexes = place.replace(/^\[|\]$/g, '').split(/[.,]/);
  if (!indexes.every((each) => /^\s*\d+$/.test(each)))
    throw fileError(where, 'it has no `index`, or not a whole number there, so it names no item.');
  return indexes.map(Number).join('.');
}

/** Some tools save 3 as 3.0, which is not the path 3.0. */
function wholeNumber(index: Json | undefined): string {
  return /^\s*(\d+)(?:[.,]0+)?\s*$/.exec(String(index))?.[1] ?? '';
}

function lineRow(name: string, row: JsonObject, at: number): ExportedRow {
  const { index, path, error, item } = row;
  const where = `${name}, row ${at + 1}`;
  const place = placeOf(where, index, path);
  if (item === undefined)
    throw fileError(where, 'it has no `item`. Use the lines that `fanfold items` prints.');
  return {
    place,
    ref: refIn(row),
    error: typeof error === 'string' ? error : undefined,
    itemFrom(current, exported) {
      if (isDeepStrictEqual(item, exported)) return current;
      if (!isJsonObject(item) || !isJsonObject(exported) || !isJsonObject(current)) return item;
      const merged = { ...current };
      for (const field of new Set([...Object.keys(exported), ...Object.keys(item)])) {
        if (!Object.hasOwn(item, field)) delete merged[field];
        else if (!isDeepStrictEqual(item[field], exported[field])) setOwn(merged, field, item[field]);
      }
      return merged;
    },
  };
}

function tableRows({ name, rows }: Export, items: Json[]): ExportedRow[] {
  const samples = new Map<string, Json>();
  for (const item of items)
    for (const [field, value] of Object.entries(fieldsOf(item)))
      samples.set(field, samples.get(field) ?? value);

  const header = [...new Set(rows.flatMap((row) => Object.keys(row)))];
  // Reading trims a name, the export may have marked it, and a person may have changed its case.
  const plain = (column: string): string => column.trim().replace(/^'/, '').toLowerCase();
  const fieldOf = (column: string): string | undefined =>
    samples.has(column)
      ? column
      : [...samples.keys()].find((field) => plain(field) === plain(column) && !header.includes(field));
  const others = header.filter((column) => fieldOf(column) === undefined);
  const own = new Map<string, string | undefined>(
    OWN_COLUMNS.map((column) => {
      const names = [ownColumn(column, samples), column].map(plain);
      return [column, others.find((each) => names.includes(plain(each)))];
    }),
  );
  if (rows.length && !own.get('index')) {
    const expected = quote(ownColumn('index', samples));
    throw fileError(name, `its first line has no column ${expected}, by which rows are matched to items.`);
  }
  const columns = header.filter((column) => ![...own.values()].includes(column));
  const unnamed = columns.find((column) => others.includes(column) && /^column\d+$/.test(column));
  if (unnamed) throw fileError(name, `column ${unnamed.slice(6)} has a value but no name.`);

  return rows.map((row, at) => {
    const ours = (column: string): Json | undefined => row[own.get(column) ?? ''];
    const place = placeOf(`${name}, row ${at + 1}`, ours('index'), ours('path'));
    return {
      place,
      ref: refIn(row),
      error: ours('error') as string | undefined,
      itemFrom(current, exported) {
        const [fields, before] = [{ ...fieldsOf(current) }, fieldsOf(exported)];
        const valueIn = (item: JsonObject, field: string): Json | undefined =>
          Object.hasOwn(item, field) ? item[field] : undefined;
        for (const column of columns) {
          const [field, cell] = [fieldOf(column) ?? column, row[column] as string];
          const was = valueIn(before, field);
          if (isUnedited(cell, valueIn(fields, field))) continue;
          const reading = readCell(cell, was, samples.get(field));
          if ('doubt' in reading) {
            const where = `${name}, item ${place}, column ${quote(column)}`;
            throw fileError(where, `${reading.doubt}, or correct this item with --set-item.`);
          }
          if (!isDeepStrictEqual(reading.value, was)) setOwn(fields, field, reading.value!);
        }
        return isJsonObject(current) || Object.keys(fields).length > 1 ? fields : fields.item;
      },
    };
  });
}
