import { noteUnplain } from './opaque';
import type { ValueObject } from './value';

// Some cells of a database look alike as JSON: a JSON null and SQL's NULL, a blob's base64 and text, empty text and
// an empty cell of a file. A row that has such a cell carries its type in a hidden property, which the store keeps
// and an insert follows. To everything else it is a row like any other.

const TYPES = Symbol('cell types');

/** By column. */
export type CellTypes = Record<string, CellType>;
export type CellType = 'json' | 'bytes' | 'text';

/** Until some row has types, no object needs to be asked for them. */
let isInUse = false;

export function hasAnyCellTypes(): boolean {
  return isInUse;
}

/** Tells the store that `JSON.stringify` loses something of this row. */
function toJSON(this: object): object {
  noteUnplain();
  return this;
}

/** Gives a new row the types of its cells. */
export function setCellTypes<T extends object>(row: T, types: CellTypes | undefined): T {
  if (!types || Object.hasOwn(row, 'toJSON')) return row;
  isInUse = true;
  return Object.defineProperties(row, { [TYPES]: { value: types }, toJSON: { value: toJSON } });
}

export function cellTypesOf(row: unknown): CellTypes | undefined {
  return (row as { [TYPES]?: CellTypes } | null)?.[TYPES];
}

export function cellTypeOf(row: unknown, column: string): CellType | undefined {
  const types = cellTypesOf(row);
  return types && Object.hasOwn(types, column) ? types[column] : undefined;
}

/** Where a cell of a new row may have been taken from. */
export type CellSource = [column: string, from: unknown, fromColumn: string];

/** Gives a new row the types of the cells that it has taken unchanged from other rows. */
export function withTypesFrom<T extends ValueObject>(row: T, sources: CellSource[]): T {
  const kept = sources.flatMap(([column, from, fromColumn]) => {
    const type = cellTypeOf(from, fromColumn);
    return type && row[column] === (from as ValueObject)[fromColumn] ? [[column, type] as const] : [];
  });
  return setCellTypes(row, kept.length ? Object.fromEntries(kept) : undefined);
}

/** The same, for a row that is made of these rows' cells under their own names. */
export function typedLike<T extends ValueObject>(rows: unknown[], row: T): T {
  if (!isInUse) return row;
  const sourcesIn = (from: unknown): CellSource[] =>
    Object.keys(cellTypesOf(from) ?? {}).map((column) => [column, from, column]);
  return withTypesFrom(row, rows.flatMap(sourcesIn));
}
