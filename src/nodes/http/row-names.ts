// Finds out whose a bulk reply's results are, by the names that they have of the rows.

import { isObject } from '../../platform/values/collection';
import { JsonNumber } from '../../platform/values/numbers';
import type { Json, JsonObject } from '../../platform/values/value';
import { badResponse } from './incoming';

/** How far down in a row or a result a name is looked for. */
const DEEPEST = 5;
const MOST_ELEMENTS = 32;
const NUMBER = /^-?\d+$/;

type Path = string[];
/** For each row, the position of its result if it has one. */
export type Places = (number | undefined)[];

function isName(value: Json | undefined): boolean {
  return typeof value === 'string' || Number.isInteger(value) || value instanceof JsonNumber;
}

function isContainer(value: Json): value is JsonObject {
  return isObject(value) || Array.isArray(value);
}

function namePaths(value: Json, path: Path = []): Path[] {
  if (isName(value)) return [path];
  if (!isContainer(value) || path.length === DEEPEST) return [];
  const members = Object.entries(value).slice(0, Array.isArray(value) ? MOST_ELEMENTS : undefined);
  return members.flatMap(([key, member]) => namePaths(member, [...path, key]));
}

function cellAt(value: Json, path: Path): Json {
  return path.reduce((inner, key) => (isContainer(inner) ? inner[key] : null), value);
}

export interface Column {
  field: string | undefined;
  names: string[];
  isText: boolean;
  isNumeric: boolean;
}

/** The paths at which each value has a name, and no two have the same. */
export function columnsOf(values: Json[]): Column[] {
  return namePaths(values[0]).flatMap((path) => {
    const cells = values.map((value) => cellAt(value, path));
    if (!cells.every(isName)) return [];
    const names = cells.map(String);
    if (new Set(names).size < names.length) return [];
    const isText = cells.every((cell) => typeof cell === 'string');
    return { field: path.at(-1), names, isText, isNumeric: names.every((name) => NUMBER.test(name)) };
  });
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

/** How likely it is that two columns match by chance. Infinity if that is too likely. */
function doubtOf(sent: Column, said: Column): number {
  const isSameField = sent.field === undefined || sent.field === said.field;
  if (!said.isNumeric) return isSameField ? 0 : 2;
  if (isSameField && sent.isText && said.isText) return 1;
  // A server's own ids may happen to be the rows' numbers too. Those count up, though.
  const countsUp = said.names.every((name, at, all) => !at || Number(name) === Number(all[at - 1]) + 1);
  const isWhole = said.names.length === sent.names.length;
  const isNamed =
    (sent.isText && said.isText && !(countsUp && said.field === 'id')) ||
    (!countsUp && (sent.field === undefined ? sent.isText : isSameField));
  return isWhole && isNamed ? 3 : Infinity;
}

/** Undefined unless every result names a different row, by a field that is unique among the rows. */
export function pairByName(inRows: Column[], results: Json[]): Places | undefined {
  const candidates = columnsOf(results)
    .flatMap((said) => inRows.map((sent) => ({ sent, said, doubt: doubtOf(sent, said) })))
    .filter(({ doubt }) => doubt < Infinity);
  for (const { sent, said } of candidates.sort((a, b) => a.doubt - b.doubt)) {
    const places = match(sent.names, said.names) ?? match(tidied(sent.names), tidied(said.names));
    if (places) return places;
  }
  return undefined;
}

/**
 * For rows of which some lack their name, and results that have it in different places. Undefined if the results name
 * few rows, one twice, or each the one at its own position. It throws if only some tell whose they are.
 */
export function pairByField(rows: Json[], results: Json[]): Places | undefined {
  const paths = new Map(
    [rows[0], rows.at(-1)!].flatMap((row) => namePaths(row)).map((path) => [path.join(), path]),
  );
  for (const path of paths.values()) {
    const named = rows.flatMap((row, at): [Json, number][] => {
      const name = cellAt(row, path);
      return typeof name === 'string' && name && !NUMBER.test(name) ? [[name, at]] : [];
    });
    const rowOf = new Map(named);
    if (!path.length || named.length < 2 || rowOf.size < named.length) continue;
    const owners = results.map((result) =>
      namePaths(result)
        .map((inResult) =>
          inResult.at(-1) === path.at(-1) ? rowOf.get(cellAt(result, inResult)) : undefined,
        )
        .find((row) => row !== undefined),
    );
    const known = owners.filter((row) => row !== undefined);
    // Results may only mention other rows, as their parents or duplicates, but not in their own outermost fields.
    const outermost = results.filter((result) => rowOf.has(cellAt(result, path.slice(-1))));
    if (known.length < results.length && 2 * outermost.length <= results.length) continue;
    if (new Set(known).size < known.length || owners.every((row, at) => (row ?? at) === at)) continue;
    const places: Places = rows.map(() => undefined);
    owners.forEach((row, at) => row !== undefined && (places[row] = at));
    // The one result that names no row is that of the one row which is left.
    if (results.length === rows.length && owners.includes(undefined))
      places[places.indexOf(undefined)] = owners.indexOf(undefined);
    if (places.filter((at) => at !== undefined).length === results.length) return places;
    throw badResponse(
      `the results are not in the order of the rows, and some have no "${path.at(-1)}" to tell whose they are`,
    );
  }
  return undefined;
}
