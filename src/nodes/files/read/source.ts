import type { NumberPolicy, readDecimal } from '../../../platform/values/numbers';
import type { JsonObject } from '../../../platform/values/value';
import type { Content } from '../content';

export type ColumnType = 'string' | 'number' | 'boolean' | 'date';
export type DateOrder = 'dmy' | 'mdy';
export type DecimalMark = '.' | ',';

/** A file to read, and the node's config. */
export interface Source {
  /** As the user wrote it, for messages. */
  path: string;
  content: Content;
  signal: AbortSignal;
  /** For what is read as it stands, but may not be what the user meant. */
  warn(message: string): void;
  /** Is told a table's column names, in the file's order. */
  foundColumns(names: string[]): void;
  numbers?: NumberPolicy;
  encoding?: string;
  /** Whoever gave the file has no way to name an encoding. */
  isUtf8Only?: boolean;
  delimiter?: string;
  skipRows?: number;
  skipLastRows?: number;
  hiddenRows?: 'skip' | 'read';
  escapeFormulas?: boolean;
  header?: boolean;
  columns?: (string | number)[];
  nulls?: (string | number)[];
  sheet?: string | number;
  types?: Record<string, ColumnType>;
  rows?: string;
  arrays?: string[];
  decimal?: DecimalMark;
  dateOrder?: DateOrder;
}

export type Cell = ReturnType<typeof readDecimal> | boolean | null;

/** A row of a table before it has column names. `line` is where it starts, counted from 1. */
export interface Row {
  line: number;
  cells: Cell[];
  /** The file ends in this row, with no line end. */
  isUnended?: true;
}

/** How the formats that hold a table differ. */
export interface Layout {
  place(line: number): string;
  /** What a missing cell is read as. */
  blank: Cell;
  /** The lines at the top that `skipRows` does not count. */
  hiddenLines: number;
  /** A cell past the end of the header then means that a value was split by mistake. */
  isDelimited: boolean;
  /** `1.234` may well mean 1234. */
  pointMayGroup: boolean;
  /** Its commas all have a space after them, as in prose. */
  isPadded?: boolean;
  /** The serial numbers of its dates count from 1904. */
  countsFrom1904?: boolean;
  /** Reads the same file again, in another way. */
  reread(source: Source): AsyncIterable<JsonObject[]>;
}
