import { z } from 'zod';
import { isObject, typeOf } from '../platform/values/collection';
import { FanfoldError } from '../platform/values/errors';
import { andThen, type Awaitable, type Json, type Value } from '../platform/values/value';
import { defineNode } from './define';
import { anyJson } from './fields';
import { writtenTemplate } from './references';

const DEFAULT = 'default';

const branch = z.strictObject({
  name: z
    .string()
    .min(1)
    .refine((name) => name !== DEFAULT, `"${DEFAULT}" is the branch taken when no other holds`)
    .describe('What `after: {node, branch}` calls it.'),
  if: z
    .union([z.boolean(), writtenTemplate], 'expected true, false or a template')
    .describe('A condition. It must give true or false.'),
  then: anyJson.optional().describe('The result if this branch is taken.'),
});

export const switchNode = defineNode({
  type: 'switch',
  description:
    'Takes the first branch whose condition holds, or else the branch `default`. A plain `after` means any branch.',
  config: z.strictObject({
    branches: z
      .array(branch)
      .refine(
        (branches) => new Set(branches.map(({ name }) => name)).size === branches.length,
        'two branches have the same name',
      )
      .describe('Tried in order. Those after the one that holds are not evaluated.'),
    default: anyJson.optional().describe('The result if no branch holds.'),
  }),
  fields: { branches: { deferred: [] }, default: { deferred: [] } },
  usesInput: true,
  branches({ branches }) {
    const written = Array.isArray(branches) ? branches : [];
    const names = written.map((entry) => isObject(entry) && entry.name);
    return { names: [...names.filter((name) => typeof name === 'string'), DEFAULT] };
  },
  result: "The `then` of the branch taken, or `default`. Without those, its input's result.",
  example: {
    branches: [{ name: 'empty', if: '{{ $trigger.result == null }}', then: 'no input' }],
    default: 'some input',
  },
  run(config, context) {
    const take = (name: string, result: Json | undefined): Awaitable<Value> => {
      context.takeBranch(name);
      return result === undefined ? context.input : context.evaluate(result);
    };
    const tryFrom = (at: number): Awaitable<Value> => {
      if (at === config.branches.length) return take(DEFAULT, config.default);
      const { name, if: condition, then } = config.branches[at];
      return andThen(context.evaluate(condition), (holds) => {
        if (typeof holds === 'boolean') return holds ? take(name, then) : tryFrom(at + 1);
        context.requireReal?.(holds);
        throw new FanfoldError(
          'EXPRESSION',
          `the "if" of branch "${name}" must give true or false, but its value is of type ${typeOf(holds)}`,
        );
      });
    };
    return tryFrom(0);
  },
});
