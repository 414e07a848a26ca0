import type { Json } from '../../platform/values/value';

/** `at` is always an offset into the expression. */
export type Expression =
  | { kind: 'literal'; value: Json }
  | { kind: 'variable'; name: string; bare: boolean; at: number }
  | { kind: 'element'; name: '#' | '#index'; at: number }
  | { kind: 'array'; elements: Expression[] }
  | { kind: 'object'; entries: { key: Expression; value: Expression; at: number }[] }
  | Chain;

/**
 * A value and what is done to it, from left to right. `a.b + 1 | f()` is one chain of three steps, so the tree
 * is only as deep as the brackets are, however long the expression.
 */
export interface Chain {
  kind: 'chain';
  first: Expression;
  steps: Step[];
}

export type Step = { at: number } & (
  | { kind: 'member'; key: Expression; optional: boolean }
  | { kind: 'slice'; start?: Expression; end?: Expression; optional: boolean }
  | { kind: 'unary'; operator: '!' | '-' | '+' }
  | { kind: 'binary'; operator: string; right: Expression }
  | { kind: 'choice'; then: Expression; otherwise: Expression }
  /** The chain's value is the first argument, unless `count` is 0. */
  | { kind: 'call'; name: string; rest: Expression[]; count: number }
);
