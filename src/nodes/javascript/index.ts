import { z } from 'zod';
import { defineNode } from '../define';
import type { Resource } from '../environment';
import { ScriptPool } from './pool';

export { scriptReferences } from './references';

const POOL: Resource<ScriptPool> = { open: () => new ScriptPool(), close: (pool) => pool.close() };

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
  async run({ code }, context) {
    const pool = await context.environment.shared('javascript', POOL);
    return pool.run(code, await context.variables(), context);
  },
});
