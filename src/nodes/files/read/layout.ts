import type { Cell } from './source';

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
}
