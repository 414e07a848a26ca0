import type { Source } from '../loop/loop-record';
import type { SourceConfig } from '../plan';
import { StoredCollection } from '../../platform/store/stored-collection';
import { checkItem } from '../../platform/values/check';
import {
  isList,
  isObject,
  mapList,
  pagesOf,
  sliceList,
  typeOf,
  view,
  type Collect,
} from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';
import { didYouMean } from '../../platform/values/suggest';
import { Lookup, compareCodePoints, type List, type Value } from '../../platform/values/value';

function wrongSource(source: Value, wanted: string, hint = ''): FanfoldError {
  const shown = typeof source === 'object' ? '' : ` (${JSON.stringify(source).slice(0, 60)})`;
  const found =
    source === null ? 'null' : `${/^[ao]/.test(typeOf(source)) ? 'an' : 'a'} ${typeOf(source)}${shown}`;
  return new FanfoldError('EXPRESSION', `sourceArray must give ${wanted}, but it gave ${found}${hint}`);
}

/** The items of a loop, from its evaluated config. `limit` keeps only the first so many. */
export async function sourceOf(
  config: SourceConfig<Value>,
  collect: Collect,
  limit = Infinity,
): Promise<Source> {
  const { range: [start, end] = [0, Infinity], wrap } = config;
  const whole = await select(config, collect);
  let items = sliceList(whole.items, start, Math.min(end, start + limit));
  if (items.length > LIMITS.loopItems) {
    const most = LIMITS.loopItems.toLocaleString('en');
    throw new FanfoldError(
      'LIMIT',
      `the source has ${items.length} items, and the limit for a loop is ${most}`,
    );
  }
  if (wrap && whole.keyed)
    items = mapList(items, (pair) => [(pair as Value[])[0], { Value: (pair as Value[])[1] }]);
  else if (wrap) items = mapList(items, (item) => ({ Value: item }));
  // What is in the store already was checked on its way there.
  if (!(items instanceof StoredCollection))
    items = mapList(items, (item, index) => checkItem(item, `item ${index}`));
  return { ...whole, items, ...(start + limit < Math.min(end, whole.items.length) && { isCut: true }) };
}

async function select(
  { sourceArray: source, iterate, onNull }: SourceConfig<Value>,
  collect: Collect,
): Promise<Source> {
  if (source instanceof Lookup) source = await source.toObject();
  if (source === null && onNull === 'empty') return { items: [] };
  const nullHint = source === null ? '. Check its path, or set onNull: empty' : '';

  if (iterate?.by === 'keys') {
    if (!isObject(source)) throw wrongSource(source, 'an object to iterate by keys', nullHint);
    const [only, except] = [iterate.only && new Set(iterate.only), new Set(iterate.except)];
    const keys = Object.keys(source).filter((key) => (only?.has(key) ?? true) && !except.has(key));
    return { keyed: true, items: keys.map((key) => [key, key]) };
  }
  if (iterate?.by === 'split') {
    if (typeof source !== 'string') throw wrongSource(source, 'a string to split', nullHint);
    return { items: iterate.separator ? source.split(iterate.separator) : [...source] };
  }
  if (iterate) {
    if (!isList(source)) throw wrongSource(source, `an array to iterate by ${iterate.by}`, nullHint);
    return {
      items:
        iterate.by === 'groups'
          ? groupsOf(source, iterate.size)
          : await collect(distinct(source, iterate.column)),
    };
  }
  if (isList(source)) return { items: source };
  if (!isObject(source)) throw wrongSource(source, 'an array or an object', nullHint);
  return {
    keyed: true,
    items: Object.keys(source)
      .sort(compareCodePoints)
      .map((key) => [key, source[key]]),
  };
}

function groupsOf(list: List, size: number): List {
  return view(Math.ceil(list.length / size), async function* (start) {
    let open: Value[] = [];
    for await (const page of pagesOf(list, start * size)) {
      const groups: Value[] = [];
      for (const element of page) {
        if (open.push(element) < size) continue;
        groups.push(open);
        open = [];
      }
      if (groups.length) yield groups;
    }
    if (open.length) yield [open];
  });
}

async function* distinct(table: List, column: string): AsyncIterable<Value[]> {
  const seen = new Set<string>();
  let found = false;
  let columns: string[] = [];
  for await (const page of pagesOf(table)) {
    const fresh: Value[] = [];
    for (const row of page) {
      if (!isObject(row)) continue;
      if (!columns.length) columns = Object.keys(row);
      if (!Object.hasOwn(row, column)) continue;
      found = true;
      const cell = row[column];
      const text = JSON.stringify(cell);
      if (cell === null || cell === '' || seen.has(text)) continue;
      seen.add(text);
      fresh.push(cell);
    }
    yield fresh;
  }
  if (table.length && !found) {
    throw new FanfoldError('EXPRESSION', `no row has the column "${column}".${didYouMean(column, columns)}`);
  }
}
