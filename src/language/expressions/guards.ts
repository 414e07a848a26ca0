import type { Chain, Expression, Step } from './syntax';

// The ways in which an expression allows for a field to be missing.

export function constantName(step: Step | undefined): string | undefined {
  if (step?.kind !== 'member' || step.key.kind !== 'literal') return undefined;
  return typeof step.key.value === 'string' ? step.key.value : undefined;
}

const isNull = (expression: Expression): boolean =>
  expression.kind === 'literal' && expression.value === null;
const isEquality = (operator: string): boolean => operator === '==' || operator === '!=';

/** Whether the first of these steps, which reads a member, has `?.`, `??` or a comparison with null beside it. */
export function isGuarded([read, next]: Step[]): boolean {
  if ([read, next].some((step) => step && 'optional' in step && step.optional)) return true;
  return (
    next?.kind === 'binary' && (next.operator === '??' || (isEquality(next.operator) && isNull(next.right)))
  );
}

/** The right operands in a chain that stand after `??` or `null ==`, and are each one member of a variable. */
export function guardedOperands({ first, steps }: Chain): Expression[] {
  return steps.flatMap((step, at) => {
    if (step.kind !== 'binary' || step.right.kind !== 'chain' || step.right.steps.length > 1) return [];
    const guards = step.operator === '??' || (at === 0 && isNull(first) && isEquality(step.operator));
    return guards ? [step.right.first] : [];
  });
}

/** The operand in `null == operand`. */
export function comparedWithNull({ first, steps: [step] }: Chain): Expression | undefined {
  return isNull(first) && step.kind === 'binary' && isEquality(step.operator) ? step.right : undefined;
}

/** The variable and the name in `"name" in $variable`. */
export function testedMember({
  first,
  steps: [step],
}: Chain): { variable: string; member: string } | undefined {
  if (first.kind !== 'literal' || typeof first.value !== 'string') return undefined;
  if (step.kind !== 'binary' || step.operator !== 'in' || step.right.kind !== 'variable') return undefined;
  return { variable: step.right.name, member: first.value };
}
