export type ColumnType = 'string' | 'number' | 'boolean';
export type DecimalMark = '.' | ',';

/** A file to read, and the node's config. */
export interface Source {
  /** As the user wrote it, for messages. */
  path: string;
  /** The real path. */
  file: string;
  signal: AbortSignal;
  /** For what is read as it stands, but may not be what the user meant. */
  warn(message: string): void;
  encoding?: string;
  delimiter?: string;
  skipRows?: number;
  sheet?: string | number;
  types?: Record<string, ColumnType>;
  decimal?: DecimalMark;
}

export type Cell = string | number | boolean | null;

/** A row of a table before it has column names. `line` is where it starts, counted from 1. */
export interface Row {
  line: number;
  cells: Cell[];
}

export function isEmpty(cell: Cell | undefined): boolean {
  return typeof cell === 'string' ? cell.trim() === '' : cell === null || cell === undefined;
}
