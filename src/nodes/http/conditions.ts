import { z } from 'zod';
import type { Watcher } from '../../language/expressions/types';
import { typeOf } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import type { Json, ValueObject } from '../../platform/values/value';
import type { NodeContext } from '../define';
import { writtenTemplate } from '../references';
import { responseVariable, type Condition } from './request';

export const writtenCondition = z.union([z.boolean(), writtenTemplate], 'expected a condition') as z.ZodType<
  Json,
  Json
>;

export async function holds(
  context: NodeContext,
  field: string,
  condition: Json,
  variables: ValueObject,
  watcher?: Watcher,
): Promise<boolean> {
  const value = await context.evaluate(condition, variables, { watcher });
  if (typeof value === 'boolean') return value;
  throw new FanfoldError(
    'EXPRESSION',
    `${field} must give true or false, but its value is of type ${typeOf(value)}`,
  );
}

export function overResponse(
  context: NodeContext,
  field: string,
  condition: Json | undefined,
): Condition | undefined {
  if (condition === undefined) return undefined;
  return (response) => holds(context, field, condition, { response: responseVariable(response) });
}
