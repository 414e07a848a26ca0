import type { Watcher } from '../../language/expressions/types';
import type { Json, Value } from '../../platform/values/value';
import { badResponse } from './incoming';
import { columnsOf, pairByField, pairByName, type Column, type Places } from './row-names';

/** A list of errors need not have an element for each row. */
const LISTS_ERRORS = /error|fail/i;

/** Has `list[$rowIndex]` give the element that belongs to the row, or else fail. */
export class Pairing {
  /** `$rowIndex` has been looked up in something. */
  hasList = false;
  private readonly names = new WeakMap<Value[], Value>();
  private readonly places = new WeakMap<Value[], Places | undefined>();
  /** Of the list that names every row. A list that names none runs parallel to it. */
  private leading?: Places;
  private readonly ordered = new WeakMap<Value[], Value[]>();
  /** The latest list that was read has been put in order, and so has any that a function makes of it. */
  private isLatestOrdered = false;
  private readonly inRows: Column[];

  constructor(private readonly rows: Json[]) {
    this.inRows = columnsOf(rows);
  }

  /** Only learns of the lists. */
  readonly survey: Watcher = ({ target, key, value, keyVariable }) => {
    if (Array.isArray(value)) this.names.set(value, key);
    this.hasList ||= keyVariable === 'rowIndex';
    if (keyVariable === 'rowIndex' && this.isParallel(target)) this.leading ??= this.placesIn(target);
    return value;
  };

  readonly pair: Watcher = ({ target: list, key, value, keyVariable }) => {
    if (Array.isArray(value)) this.names.set(value, key);
    if (keyVariable !== 'rowIndex' || !Array.isArray(list) || list === this.rows)
      return this.isParallel(value) ? this.inOrder(value) : value;
    const [row, places] = [key as number, this.placesIn(list)];
    if (!places && this.isParallel(list))
      return list[this.isLatestOrdered ? row : (this.leading?.[row] ?? row)];
    const at = places?.[row];
    if (at !== undefined) return list[at];
    if ((places || !list.length) && LISTS_ERRORS.test(this.names.get(list) as string)) return null;
    throw badResponse(
      places
        ? `the response names other rows, but not row ${row} of its request`
        : `the response has ${list.length} results for ${this.rows.length} rows, and does not say which is whose`,
    );
  };

  private isParallel(value: Value): value is Value[] {
    return Array.isArray(value) && value !== this.rows && value.length === this.rows.length;
  }

  private placesIn(list: Value[]): Places | undefined {
    if (!this.places.has(list))
      this.places.set(
        list,
        pairByName(this.inRows, list as Json[]) ?? pairByField(this.rows, list as Json[]),
      );
    return this.places.get(list);
  }

  /** A list that names every row, in the order of the rows. Any other stays as it is. */
  private inOrder(list: Value[]): Value[] {
    const places = this.placesIn(list);
    this.isLatestOrdered = places !== undefined;
    if (places && !this.ordered.has(list)) {
      const ordered = places.map((at) => list[at!]);
      this.ordered.set(list, ordered);
      this.places.set(ordered, [...places.keys()]);
    }
    return this.ordered.get(list) ?? list;
  }
}
