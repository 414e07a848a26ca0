import { DuplicateKey, ListLookup } from '../../../platform/values/lookup';
import {
  andThen,
  isBlank,
  setOwn,
  type Awaitable,
  type List,
  type Value,
  type ValueObject,
} from '../../../platform/values/value';
import { keyOf } from '../access';
import type { Evaluation } from '../evaluation';
import { asList } from '../expect';
import { Fault, quoted } from '../fault';
import { transform } from '../lists';
import type { Builtin, Predicate } from './builtin';

/** Up to this many rows make a plain object, which is cheap to copy into a script. */
const FEW_ROWS = 64;

function repeated({ key, first, second }: Pick<DuplicateKey, 'key' | 'first' | 'second'>): Fault {
  return new Fault(`the key ${quoted(key)} comes twice, in elements ${first} and ${second}`, {
    hint: ' For a list of rows under each key, use groupBy().',
  });
}

function keysOf(run: Evaluation, rows: List, each: Predicate): Awaitable<List> {
  return transform(run, rows, (row, index) =>
    andThen(each(row, index), (key) => {
      if (!isBlank(key)) return keyOf(key);
      throw new Fault(`the key of element ${index} is null or blank`, {
        hint: ' Check its name, or leave such rows out with filter().',
      });
    }),
  );
}

function plainObject(keys: string[], rows: Value[]): ValueObject {
  const object: ValueObject = {};
  keys.forEach((key, at) => {
    if (Object.hasOwn(object, key)) throw repeated({ key, first: keys.indexOf(key), second: at });
    setOwn(object, key, rows[at]);
  });
  return object;
}

async function lookupOf(keys: List, rows: List): Promise<Value> {
  const lookup = new ListLookup(rows.length, () => ({ keys, rows }));
  await lookup.index().catch((error: unknown) => {
    throw error instanceof DuplicateKey ? repeated(error) : error;
  });
  return lookup as ListLookup & ValueObject;
}

export const KEY_BY: Builtin = {
  arity: [2, 2],
  takesPredicate: true,
  isKept: true,
  call(run, value, _, each) {
    const rows = asList(value);
    const isFew = Array.isArray(rows) && rows.length <= FEW_ROWS;
    return andThen(keysOf(run, rows, each), (keys) =>
      isFew ? plainObject(keys as string[], rows) : lookupOf(keys, rows),
    );
  },
};
