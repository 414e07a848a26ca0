import { Collection, hasCollection, materialize } from '../../platform/values/collection';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { asShown } from '../../platform/values/json';
import type { Placeholders } from '../../platform/values/placeholders';
import { keyMeant } from '../../platform/values/suggest';
import {
  Lookup,
  andThen,
  setOwn,
  type Json,
  type Value,
  type ValueObject,
} from '../../platform/values/value';
import type { Evaluation } from './evaluation';
import type { Leaf } from './interpolation';
import { compileLogic } from './logic';
import { readsOf } from './rule-paths';
import type { Variables } from './types';

const QUOTED = 160;

/** The parts of a value that a rule reads, by key. `true` is all of it. */
type Selection = true | Map<string, Selection>;

function select(selection: Selection | undefined, path: string[], depth = 0): Selection {
  if (selection === true || depth === path.length) return true;
  const keys = selection ?? new Map<string, Selection>();
  return keys.set(path[depth], select(keys.get(path[depth]), path, depth + 1));
}

/** Drops what the rule does not read, so that reading a loop's count does not load its results. */
function prune(value: Value, selection: Selection, placeholders?: Placeholders, isItem = false): Value {
  if (selection !== true && placeholders?.is(value)) {
    const members = [...selection].map(([key, inner]) => [
      key,
      prune(placeholders.member(value, key), inner, placeholders),
    ]);
    return Object.fromEntries(members) as ValueObject;
  }
  if (selection === true || typeof value !== 'object' || value === null) return value;
  if (value instanceof Collection || value instanceof Lookup) return value;
  const source = value as ValueObject;
  const pruned = (Array.isArray(value) ? new Array(value.length) : {}) as ValueObject;
  for (const [name, inner] of selection) {
    const key = (isItem ? keyMeant(source, name) : undefined) ?? name;
    if (Object.hasOwn(source, key)) setOwn(pruned, name, prune(source[key], inner, placeholders));
  }
  return pruned;
}

function dataOf(run: Evaluation, selection: Selection, secrets: string[]): ValueObject {
  const { variables } = run;
  const data: ValueObject = selection === true ? { ...(variables.get('*') as ValueObject) } : {};
  if (selection !== true) {
    for (const [name, inner] of selection)
      setOwn(data, name, prune(variables.get(name), inner, variables.placeholders, name === 'item'));
  }
  if (secrets.length) data.secret = Object.fromEntries(secrets.map((name) => [name, variables.secret(name)]));
  return data;
}

/** Whether it gives what it reads, as it is or as a part of a text. */
function onlyPassesOn(rule: Json): boolean {
  if (typeof rule !== 'object' || rule === null) return true;
  const [[operator, operands] = []] = Object.entries(rule);
  return operator === 'var' || (operator === 'cat' && [operands!].flat().every(onlyPassesOn));
}

/** Compiles the rule of a `{"$logic": rule}`. */
export function compileRule(rule: Json): Leaf {
  const leaf: Leaf = { code: () => null, references: [], problems: [] };
  const json = JSON.stringify(rule);
  const describe = (error: unknown): string =>
    `${messageOf(error)}, in $logic ${json.slice(0, QUOTED)}${json.length > QUOTED ? '…' : ''}`;

  const { paths, secrets } = readsOf(asShown(rule));
  const secretNames: string[] = [];
  let selection: Selection = new Map();
  for (const path of [...paths, ...secrets.map((name) => (name ? ['secret', name] : ['secret']))]) {
    const [variable = '*', member] = path as (string | undefined)[];
    const fields = variable === 'node' && path.length > 2 && { fields: path.slice(2) };
    if (variable !== 'secret') selection = select(selection, path);
    else if (member !== undefined) secretNames.push(member);
    else {
      leaf.problems.push(describe('a secret must be named, as in {"var": "secret.API_TOKEN"}'));
      continue;
    }
    leaf.references.push({ variable, logic: true, ...(member !== undefined && { member }), ...fields });
  }

  // A rule runs synchronously, so one slot serves every evaluation.
  let current: Variables | undefined;
  const secret = (name: string): string => current!.secret(name);
  const now = (): number => current!.now?.() ?? Date.now();
  let apply: (data: Json) => Json;
  try {
    apply = compileLogic(asShown(rule), { secret, now });
  } catch (error) {
    leaf.problems.push(describe(error));
  }
  const fail = (error: unknown): never => {
    const isLimit = (error as { code?: unknown } | undefined)?.code === 'LIMIT';
    throw new FanfoldError(isLimit ? 'LIMIT' : 'EXPRESSION', describe(error));
  };
  const evaluate = (data: Json, variables: Variables): Value => {
    if (!onlyPassesOn(rule)) variables.placeholders?.refuse(data);
    current = variables;
    try {
      return apply(data) ?? null;
    } catch (error) {
      return fail(error);
    } finally {
      current = undefined;
    }
  };
  leaf.code = (run) => {
    const data = dataOf(run, selection, secretNames);
    if (!hasCollection(data)) return evaluate(data as Json, run.variables);
    try {
      run.spendOnValue(data);
    } catch (error) {
      fail(error);
    }
    return andThen(materialize(data), (whole) => evaluate(whole, run.variables));
  };
  return leaf;
}
