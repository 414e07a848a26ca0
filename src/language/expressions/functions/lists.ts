import { Collection, isList, isObject, sliceList, view } from '../../../platform/values/collection';
import { JsonNumber, asDigits } from '../../../platform/values/numbers';
import {
  Lookup,
  andThen,
  compareCodePoints,
  setOwn,
  type Awaitable,
  type List,
  type Value,
} from '../../../platform/values/value';
import { charactersOf, field, keyOf, member } from '../access';
import { not } from '../compare';
import { COST, type Evaluation } from '../evaluation';
import { asBoolean, asList, asObject, asString } from '../expect';
import { Fault, mismatch } from '../fault';
import { concatenate, load, PAGE_LENGTH, scan, transform } from '../lists';
import { sortedPlaces } from '../order';
import { jsonOf, textOf } from '../text';
import { unary, type Builtin, type Predicate } from './builtin';

type Pass = (run: Evaluation, list: List, each: Predicate, rest: Value[]) => Awaitable<Value>;

function withPredicate(pass: Pass, arity: Builtin['arity'] = [2, 2]): Builtin {
  return {
    arity,
    takesPredicate: true,
    call: (run, list, rest, each) => pass(run, asList(list), each, rest),
  };
}

function len(run: Evaluation, value: Value): number {
  if (isList(value)) return value.length;
  if (value instanceof Lookup) return value.size;
  if (typeof value === 'string' || value instanceof JsonNumber)
    return charactersOf(run, asString(value)).length;
  if (!isObject(value)) throw mismatch('an array, an object or a string', value);
  const { length } = Object.keys(value);
  run.spend(length * COST.keep);
  return length;
}

/** A function that gives something for each key of an object, in code-point order. */
function byKey(cost: number, pick: (key: string, value: Value) => Value): Builtin {
  return unary((run, value) => {
    const object = asObject(value);
    const keys = Object.keys(object);
    run.spend(COST.allocate + keys.length * (cost + Math.log2(keys.length + 1)));
    return keys.sort(compareCodePoints).map((key) => pick(key, field(object, key)));
  });
}

/** Whether the predicate gives `wanted` for some element. */
function some(run: Evaluation, list: List, each: Predicate, wanted: boolean): Awaitable<boolean> {
  const isWanted = (holds: Value): boolean => asBoolean(holds) === wanted;
  return scan(run, list, (element, index) => andThen(each(element, index), isWanted));
}

const filter: Pass = (run, list, each) =>
  transform(run, list, (element, index) =>
    andThen(each(element, index), (holds) => (asBoolean(holds) ? element : undefined)),
  );

const map: Pass = (run, list, each) => {
  const pay = (value: Value): Value => {
    run.spendOnValue(value);
    return value;
  };
  return transform(run, list, (element, index) => andThen(each(element, index), pay));
};

const count: Pass = (run, list, each) => {
  let total = 0;
  const tally = (holds: Value): number => (total += Number(asBoolean(holds)));
  const done = scan(run, list, (element, index) => andThen(each(element, index), tally));
  return andThen(done, () => total);
};

const find: Pass = (run, list, each) => {
  let last: Value = null;
  const found = some(run, list, (element, index) => each((last = element), index), true);
  return andThen(found, (isFound) => (isFound ? last : null));
};

const groupBy: Pass = (run, list, each) => {
  const groups: Record<string, Value[]> = {};
  run.spend(list.length * COST.keep);
  const done = scan(run, list, (element, index) =>
    andThen(each(element, index), (value) => {
      const key = value === null || typeof value === 'boolean' ? String(value) : keyOf(value);
      if (Object.hasOwn(groups, key)) return groups[key].push(element);
      run.spend(2 * COST.allocate);
      setOwn(groups, key, [element]);
    }),
  );
  return andThen(done, () => groups);
};

const sortBy: Pass = (run, list, each, [direction = 'asc']) => {
  if (direction !== 'asc' && direction !== 'desc') throw new Fault('the order must be "asc" or "desc"');
  const sign = direction === 'asc' ? 1 : -1;
  run.spend(list.length * Math.log2(list.length + 1));
  return andThen(load(run, list), (elements) =>
    andThen(transform(run, elements, each), (keys) =>
      sortedPlaces(run, keys as Value[], sign).map((place) => elements[place]),
    ),
  );
};

function pluck(run: Evaluation, list: Value, [key]: Value[]): Awaitable<Value> {
  // A skipped node has no place in a loop's entry, so a null on the way is ordinary.
  return transform(run, asList(list), (element) => (element === null ? null : member(run, element, key)));
}

function reverse(run: Evaluation, value: Value): Awaitable<Value> {
  const list = asList(value);
  if (Array.isArray(list)) return andThen(load(run, list), (elements) => elements.reverse());
  return view(
    list.length,
    async function* (start) {
      for (let end = list.length - start; end > 0; end -= PAGE_LENGTH) {
        const pages: Value[][] = [];
        const part = sliceList(list, Math.max(0, end - PAGE_LENGTH), end) as Collection;
        for await (const page of part.pages()) pages.unshift(page.toReversed());
        yield* pages;
      }
    },
    list,
  );
}

function uniq(run: Evaluation, list: Value): Awaitable<Value> {
  const scalars = new Set<Value>();
  const composites = new Set<Value>();
  const ifNew = (seen: Set<Value>, identity: Value, element: Value): Value | undefined => {
    if (seen.has(identity)) return undefined;
    run.spend(COST.allocate);
    seen.add(identity);
    return element;
  };
  return transform(run, asList(list), (element) =>
    typeof element === 'object' && element !== null && !(element instanceof JsonNumber)
      ? andThen(jsonOf(run, element, true), (json) => ifNew(composites, json, element))
      : ifNew(scalars, asDigits(element), element),
  );
}

/** Flattens as far as it can without reading: runs of elements, and the Collections between them. */
function flatParts(run: Evaluation, elements: Value[], parts: List[] = [[]]): List[] {
  run.spend(elements.length * COST.visit);
  for (const element of elements) {
    if (Array.isArray(element)) flatParts(run, element, parts);
    else if (element instanceof Collection) parts.push(element, []);
    else (parts[parts.length - 1] as Value[]).push(element);
  }
  return parts;
}

function flatten(run: Evaluation, list: Value): Awaitable<Value> {
  return concatenate(run, flatParts(run, [asList(list)]), async function* read(collection): AsyncIterable<
    Value[]
  > {
    for await (const page of collection.pages()) {
      for (const part of flatParts(run, page)) {
        run.spend(part.length * COST.visit);
        yield* Array.isArray(part) ? [part] : read(part);
      }
    }
  });
}

function join(run: Evaluation, list: Value, [separator = '']: Value[]): Awaitable<Value> {
  const between = asString(separator);
  const texts: string[] = [];
  let length = -between.length;
  const add = (text: string): void => {
    const added = between.length + text.length;
    run.spendOnText((length += added), added);
    texts.push(text);
  };
  const done = scan(run, asList(list), (element) => andThen(textOf(run, element), add));
  return andThen(done, () => texts.join(between));
}

export const LIST_FUNCTIONS: Record<string, Builtin> = {
  len: { ...unary(len), takesLookup: true },
  keys: byKey(COST.keep, (key) => key),
  values: byKey(COST.keep, (_, value) => value),
  entries: byKey(COST.allocate, (key, value) => ({ key, value })),
  filter: withPredicate(filter),
  map: withPredicate(map),
  count: withPredicate(count, [1, 2]),
  find: withPredicate(find),
  any: withPredicate((run, list, each) => some(run, list, each, true)),
  all: withPredicate((run, list, each) => andThen(some(run, list, each, false), not)),
  none: withPredicate((run, list, each) => andThen(some(run, list, each, true), not)),
  groupBy: withPredicate(groupBy),
  sortBy: withPredicate(sortBy, [2, 3]),
  sort: { arity: [1, 2], call: (run, list, rest, itself) => sortBy(run, asList(list), itself, rest) },
  pluck: { arity: [2, 2], call: pluck },
  first: unary((run, list) => member(run, asList(list), 0)),
  last: unary((run, list) => member(run, asList(list), -1)),
  reverse: unary(reverse),
  uniq: unary(uniq),
  flatten: unary(flatten),
  concat: {
    arity: [1, Infinity],
    call: (run, first, rest) => concatenate(run, [first, ...rest].map(asList)),
  },
  join: { arity: [1, 2], call: join },
};
