import type { Value } from '../../../platform/values/value';
import { COST, type Evaluation } from '../evaluation';
import { asString } from '../expect';
import { unary, type Builtin } from './builtin';

/** The string, with the reading of it paid for. */
export function readString(run: Evaluation, value: Value): string {
  const text = asString(value);
  run.spend(text.length * COST.character);
  return text;
}

/** An empty separator gives the code points. */
function split(run: Evaluation, text: string, separator: string): string[] {
  const parts = separator ? text.split(separator) : [...text];
  run.spend(COST.allocate + parts.length * COST.keep);
  return parts;
}

function replace(run: Evaluation, value: Value, [old, replacement]: Value[]): string {
  const text = readString(run, value);
  const parts = old === '' ? ['', ...split(run, text, ''), ''] : split(run, text, asString(old));
  const growth = asString(replacement).length - asString(old).length;
  run.spendOnText(text.length + (parts.length - 1) * growth);
  return parts.join(replacement as string);
}

function trim(run: Evaluation, value: Value, [unwanted]: Value[]): string {
  const text = readString(run, value);
  if (unwanted === undefined) return text.trim();
  const cut = new Set(readString(run, unwanted));
  const characters = split(run, text, '');
  const isKept = (character: string): boolean => !cut.has(character);
  return characters.slice(characters.findIndex(isKept), characters.findLastIndex(isKept) + 1).join('');
}

export const STRING_FUNCTIONS: Record<string, Builtin> = {
  upper: unary((run, text) => readString(run, text).toUpperCase()),
  lower: unary((run, text) => readString(run, text).toLowerCase()),
  trim: { arity: [1, 2], call: trim },
  split: {
    arity: [2, 2],
    call: (run, text, [separator]) => split(run, readString(run, text), asString(separator)),
  },
  replace: { arity: [3, 3], call: replace },
};
