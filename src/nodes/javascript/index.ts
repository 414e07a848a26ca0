import { z } from 'zod';
import { isObject } from '../../platform/values/collection';
import { orderOf, setOrder } from '../../platform/values/key-order';
import { andThen, type Json } from '../../platform/values/value';
import { defineNode } from '../define';
import type { Environment } from '../environment';
import { ScriptPool } from './pool';

export { scriptReferences } from './references';

/** Waiting for a shared resource would be a measurable part of a short script. */
const pools = new WeakMap<Environment, ScriptPool>();

function poolOf(environment: Environment): ScriptPool {
  if (!pools.has(environment)) {
    const pool = new ScriptPool();
    pools.set(environment, pool);
    void environment.shared('javascript', { open: () => pool, close: () => pool.close() });
  }
  return pools.get(environment)!;
}

/** In the sandbox too, a column such as "2024" comes first. A row that is made of the item gets its order back. */
function inOrderOf(item: Json | undefined, result: Promise<Json>): Promise<Json> {
  const order = isObject(item) && orderOf(item);
  return order ? result.then((row) => (isObject(row) ? setOrder(row, order) : row)) : result;
}

export const javascriptNode = defineNode({
  type: 'javascript',
  description: 'Runs JavaScript in a sandbox that has no I/O, 128 MiB of memory and, by default, 5 seconds.',
  config: z.strictObject({
    code: z.string().describe('The body of a function. It sees every variable but `$secret`.'),
  }),
  result: 'What the code returns, as JSON.',
  example: { code: 'return { ...$item, total: $item.price * $item.quantity };' },
  fields: { code: 'script' },
  slow: true,
  timesItself: true,
  defaultTimeoutMs: () => 5000,
  run: ({ code }, context) =>
    andThen(context.variables(), (variables) =>
      inOrderOf(variables.item, poolOf(context.environment).run(code, variables, context)),
    ),
});
