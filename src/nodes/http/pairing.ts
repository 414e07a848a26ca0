import type { Watcher } from '../../language/expressions/types';
import { isObject } from '../../platform/values/collection';
import type { Json, JsonObject, Value } from '../../platform/values/value';
import { badResponse } from './incoming';

/** How far down in a row or a result a name is looked for. */
const DEEPEST = 3;
/** A server's own ids may happen to be the rows' ids too, so a number is the weakest of names. */
const NUMBER = /^\d+$/;

type Path = string[];
/** For each row, the position of its result if it has one. */
type Places = (number | undefined)[];

function textPaths(value: Json, path: Path = []): Path[] {
  if (typeof value === 'string') return [path];
  if (!isObject(value) || path.length === DEEPEST) return [];
  return Object.entries(value as JsonObject).flatMap(([key, member]) => textPaths(member, [...path, key]));
}

/** The text that each has at the path. Undefined unless all have one. */
function column(values: Json[], path: Path): string[] | undefined {
  const texts: string[] = [];
  for (let value of values) {
    for (const key of path) value = isObject(value) ? (value as JsonObject)[key] : null;
    if (typeof value !== 'string') return undefined;
    texts.push(value);
  }
  return texts;
}

/** Where among the results each row's name stands. Undefined unless each result has the name of a different row. */
function match(rows: string[], results: string[]): Places | undefined {
  const places = new Map(results.map((name, at) => [name, at]));
  if (places.size < results.length) return undefined;
  const found = rows.map((name) => places.get(name));
  const named = found.filter((at) => at !== undefined);
  return named.length === results.length && new Set(rows).size === rows.length ? found : undefined;
}

/** Servers tidy what they echo, as they do email addresses. */
function tidied(names: string[]): string[] {
  return names.map((name) => name.trim().toLowerCase());
}

/** Undefined unless every result names a different row, by a text field that is unique among the rows. */
function pairByName(rows: Json[], results: Json[]): Places | undefined {
  const candidates = textPaths(results[0]).flatMap((inResult) => {
    const names = column(results, inResult);
    if (!names) return [];
    const isNumeric = names.every((name) => NUMBER.test(name));
    return textPaths(rows[0]).flatMap((inRow) => {
      const isSameField = !inRow.length || inRow.at(-1) === inResult.at(-1);
      // Under another name, only a whole set of matches is more than chance.
      if (!isSameField && (isNumeric || results.length !== rows.length)) return [];
      return [{ names, inRow, doubt: isSameField ? Number(isNumeric) : 2 }];
    });
  });
  for (const { names, inRow } of candidates.sort((a, b) => a.doubt - b.doubt)) {
    const sent = column(rows, inRow);
    const places = sent && (match(sent, names) ?? match(tidied(sent), tidied(names)));
    if (places) return places;
  }
  return undefined;
}

/** A list of errors need not have an element for each row. */
const LISTS_ERRORS = /error|fail/i;

/** Has `list[$rowIndex]` give the element that belongs to the row, or else fail. */
export class Pairing {
  private readonly names = new WeakMap<Value[], Value>();
  private readonly places = new WeakMap<Value[], Places | undefined>();
  /** Of the list that names every row. A list that names none runs parallel to it. */
  private leading?: Places;

  constructor(private readonly rows: Json[]) {}

  /** Only learns of the lists. */
  readonly survey: Watcher = ({ target, key, value, keyVariable }) => {
    if (Array.isArray(value)) this.names.set(value, key);
    if (keyVariable !== 'rowIndex' || !Array.isArray(target) || this.places.has(target)) return value;
    const places = target === this.rows ? undefined : pairByName(this.rows, target as Json[]);
    this.places.set(target, places);
    if (target.length === this.rows.length) this.leading ??= places;
    return value;
  };

  readonly pair: Watcher = (access) => {
    const { target: list, key, keyVariable } = access;
    const value = this.survey(access);
    if (keyVariable !== 'rowIndex' || !Array.isArray(list) || list === this.rows) return value;
    const [row, places] = [key as number, this.places.get(list)];
    if (!places && list.length === this.rows.length) return list[this.leading?.[row] ?? row];
    const at = places?.[row];
    if (at !== undefined) return list[at];
    if ((places || !list.length) && LISTS_ERRORS.test(this.names.get(list) as string)) return null;
    throw badResponse(
      places
        ? `the response names other rows, but not row ${row} of its request`
        : `the response has ${list.length} results for ${this.rows.length} rows, and does not say which is whose`,
    );
  };
}
