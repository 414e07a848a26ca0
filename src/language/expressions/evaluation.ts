import { LARGER_HEAP, isHeapNearlyFull } from '../../platform/system/heap';
import { Collection } from '../../platform/values/collection';
import { LIMITS } from '../../platform/values/limits';
import type { Awaitable, Value } from '../../platform/values/value';
import { limitFault } from './fault';
import type { Variables, Watcher } from './types';

const STEP_BUDGET = 100_000_000;
/** So few steps take only a few MiB. */
const STEPS_BETWEEN_LOOKS = 50_000;

/** What work costs, in steps. Memory is priced too. */
export const COST = {
  /** Passing over an element. A predicate adds a step for each of its own parts. */
  visit: 2,
  /** Keeping an element in a result. */
  keep: 4,
  /** Making an array or an object. */
  allocate: 12,
  /** One scalar inside a value that is passed on. */
  scalar: 1 / 2,
  /** Making or searching one character of text. */
  character: 1 / 4,
  /** One character of text that is only compared or passed on. */
  sharedCharacter: 1 / 16,
} as const;

/** A compiled expression. `element` and `index` are those of the innermost predicate. */
export type Code = (run: Evaluation, element: Value, index: number) => Awaitable<Value>;

/** One evaluation of a template: its variables, and what is left of its budget. */
export class Evaluation {
  private steps = STEP_BUDGET;
  /** With this many steps left, it looks at the heap. */
  private nextLook = STEP_BUDGET - STEPS_BETWEEN_LOOKS;

  constructor(
    readonly variables: Variables,
    readonly watcher?: Watcher,
  ) {}

  spend(steps: number): void {
    if ((this.steps -= steps) >= this.nextLook) return;
    if (!(this.steps >= 0))
      throw limitFault(`the expression is past the limit of ${STEP_BUDGET.toLocaleString('en-US')} steps`);
    if (isHeapNearlyFull())
      throw limitFault(
        'the expression is past the limit of what fits in memory',
        ` Give the worker ${LARGER_HEAP}.`,
      );
    this.nextLook = Math.max(0, this.steps - STEPS_BETWEEN_LOOKS);
  }

  /** Pays for a string of this length, or for its latest part, before it is made. */
  spendOnText(length: number, added = length): void {
    if (length > LIMITS.valueBytes)
      throw limitFault(`the text is longer than the limit of ${LIMITS.valueBytes / 2 ** 20} MiB`);
    this.spend(added * COST.character);
  }

  /**
   * Pays for a value by its size when written out. Parts are shared, so `[#, #]` doubles a value at no cost,
   * and a few dozen doublings would hang whoever walks it later.
   */
  spendOnValue(value: Value, depth = 0): void {
    if (typeof value === 'string') return this.spend(COST.scalar + value.length * COST.sharedCharacter);
    if (typeof value !== 'object' || value === null) return this.spend(COST.scalar);
    if (depth > LIMITS.valueDepth)
      throw limitFault(`a value is nested deeper than the limit of ${LIMITS.valueDepth} levels`);
    this.spend(COST.keep);
    if (Array.isArray(value)) {
      for (let at = 0; at < value.length; at++) this.spendOnValue(value[at], depth + 1);
    } else if (value instanceof Collection) {
      this.spend(value.length * COST.keep);
    } else {
      for (const key in value) this.spendOnValue(value[key], depth + 1);
    }
  }
}

/** Evaluates each in turn. */
export function evaluateAll(
  codes: readonly Code[],
  run: Evaluation,
  element: Value,
  index: number,
  values: Value[] = [],
): Awaitable<Value[]> {
  while (values.length < codes.length) {
    const value = codes[values.length](run, element, index);
    if (value instanceof Promise) {
      return value.then((ready) => {
        values.push(ready);
        return evaluateAll(codes, run, element, index, values);
      });
    }
    values.push(value);
  }
  return values;
}
