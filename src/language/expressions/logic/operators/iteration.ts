import { isJsonObject, compareCodePoints, type Json } from '../../../../platform/values/value';
import { STEPS_PER_ELEMENT } from '../budget';
import { isTruthy } from '../coerce';
import { identityOf } from '../equality';
import { invalidArguments, kindOf } from '../fault';
import { type Deferred, type LazyOperator, malformed, type Operators } from '../operator';
import type { Scope } from '../scope';

type Visit = (element: Json, index: number) => Json;
type Predicate = (element: Json, index: number) => boolean;

interface Row {
  element: Json;
  key: Json;
}

/** An absent list is empty. */
function elementsOf(source: Json): Json[] {
  if (Array.isArray(source)) return source;
  if (source === null) return [];
  if (isJsonObject(source)) return Object.values(source);
  throw invalidArguments(`expected an array but got ${kindOf(source)}`);
}

function visitor(source: Json, body: Deferred, scope: Scope): Visit {
  const keys = isJsonObject(source) ? Object.keys(source) : undefined;
  if (keys) scope.budget.spend(keys.length);
  return (element, index) => body(scope.enter(element, index, keys?.[index]));
}

/** An operator of the form `[list, rule]`, where the rule sees one element at a time. */
function iterator(run: (source: Json, visit: Visit, scope: Scope) => Json, needsRule = true): LazyOperator {
  return {
    iterates: true,
    prepare(args, defer) {
      if (args.length < 2 || args[0] === null || (needsRule && args[1] === null)) {
        return malformed('expected a list and a rule');
      }
      const [list, body] = args.map(defer);
      return (scope) => {
        const source = list(scope);
        return run(source, visitor(source, body, scope), scope);
      };
    },
  };
}

function predicate(visit: Visit, { budget }: Scope): Predicate {
  return (element, index) => isTruthy(visit(element, index), budget);
}

function quantifier(decide: (elements: Json[], holds: Predicate) => boolean): LazyOperator {
  return iterator((source, visit, scope) => decide(elementsOf(source), predicate(visit, scope)), false);
}

const filter = iterator((source, visit, scope) => {
  const holds = predicate(visit, scope);
  if (!isJsonObject(source)) return elementsOf(source).filter(holds);
  return Object.fromEntries(Object.entries(source).filter(([, value], index) => holds(value, index)));
});

const reduce: LazyOperator = {
  iterates: true,
  prepare(args, defer) {
    if (args.length < 2) return malformed('expected a list, a rule and a first value');
    const [list, body, initial] = [args[0], args[1], args[2] ?? null].map(defer);
    return (scope) =>
      elementsOf(list(scope)).reduce<Json>(
        (accumulator, current, index) => body(scope.enter({ current, accumulator }, index)),
        initial(scope),
      );
  },
};

const SORT_RANKS = ['boolean', 'number', 'string', 'object'];

function sortOrder(a: Json, b: Json): number {
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  if (typeof a === 'string' && typeof b === 'string') return compareCodePoints(a, b);
  if (typeof a === 'boolean' && typeof b === 'boolean') return Number(a) - Number(b);
  const rank = (value: Json): number => (value === null ? -1 : SORT_RANKS.indexOf(typeof value));
  return rank(a) - rank(b);
}

/** An operator whose last argument, at `keyAt`, is an optional rule for the key of each element. */
function keyed(keyAt: number, run: (rows: Row[], options: Json[], scope: Scope) => Json): LazyOperator {
  return {
    allowsBare: true,
    iterates: true,
    prepare(args, defer) {
      if (!args.length) return malformed('expected a list');
      const [list, ...options] = args.slice(0, keyAt).map(defer);
      const keyOf = defer(args[keyAt] ?? { val: [] });
      return (scope) => {
        const source = list(scope);
        if (source === null) return null;
        if (!Array.isArray(source)) throw invalidArguments(`expected an array but got ${kindOf(source)}`);
        const rows = source.map((element, index) => ({ element, key: keyOf(scope.enter(element, index)) }));
        return run(
          rows,
          options.map((option) => option(scope)),
          scope,
        );
      };
    },
  };
}

const sort = keyed(2, (rows, [ascending], { budget }) => {
  const sign = ascending === false ? -1 : 1;
  rows.sort((a, b) => {
    budget.spend(STEPS_PER_ELEMENT);
    budget.scan(a.key);
    return sign * sortOrder(a.key, b.key);
  });
  return rows.map((row) => row.element);
});

function groups(rows: Row[], { budget }: Scope): { key: Json; items: Json[] }[] {
  const found = new Map<string, { key: Json; items: Json[] }>();
  for (const { element, key } of rows) {
    const identity = identityOf(key, budget);
    const group = found.get(identity);
    if (group) group.items.push(element);
    else found.set(identity, { key, items: [element] });
  }
  return [...found.values()];
}

export const ITERATION: Operators = {
  map: iterator((source, visit) => (typeof source === 'object' ? elementsOf(source) : [source]).map(visit)),
  filter,
  reduce,
  all: quantifier((elements, holds) => elements.length > 0 && elements.every(holds)),
  some: quantifier((elements, holds) => elements.some(holds)),
  none: quantifier((elements, holds) => !elements.some(holds)),
  sort,
  group_by: keyed(1, (rows, _, scope) => groups(rows, scope)),
  distinct: keyed(1, (rows, _, scope) => groups(rows, scope).map((group) => group.items[0])),
};
