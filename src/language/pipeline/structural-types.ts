import { z } from 'zod';
import { bothTargets, connectionName, noTarget } from '../../nodes/connection';
import { isolationField } from '../../nodes/sql/transaction';
import { MOST_CONCURRENCY, MOST_WORKERS } from '../../engine/loop/limits';
import { MOST_SLOTS, type LoopLimits } from '../../engine/plan';
import type { NodeDefinition } from '../../nodes/define';
import { anyJson, anyValue, databaseUrl, perSecondIn, rateLimitSchema } from '../../nodes/fields';
import { writtenTemplate } from '../../nodes/references';
import type { Registry } from '../../nodes/registry';
import { retrySchema } from './schema';

/** What the compiler needs of a node type. The engine itself runs the three that are declared here. */
export type NodeType = Omit<NodeDefinition, 'run' | 'batch'> & { hasBody?: boolean };

const keyList = z.array(z.string()).optional();
const bound = z.int().min(0);

/** How a For-Each gets its items, once its templates are evaluated. */
export const sourceConfigSchema = z.strictObject({
  sourceArray: anyValue.describe(
    'An array gives its elements, and an object its values in order of the keys.',
  ),
  iterate: z
    .discriminatedUnion('by', [
      z.strictObject({
        by: z.literal('keys').describe("An object's keys."),
        only: keyList.describe('Take only these keys.'),
        except: keyList.describe('Leave out these keys.'),
      }),
      z.strictObject({
        by: z.literal('split').describe('The parts of a string.'),
        separator: z.string().describe('The text between two parts.'),
      }),
      z.strictObject({
        by: z.literal('column').describe('The distinct values in a column of a table.'),
        column: z.string().describe("The column's name."),
      }),
      z.strictObject({
        by: z.literal('groups').describe('Arrays of consecutive elements.'),
        size: z.int().min(1).describe('The most elements in one group.'),
      }),
    ])
    .optional()
    .describe('Another way to get items from the source.'),
  range: z.tuple([bound, bound]).optional().describe('`[start, end]`: the items to keep, without the end.'),
  onNull: z.enum(['fail', 'empty']).default('fail').describe('`empty` takes a null source as no items.'),
  wrap: z.boolean().default(false).describe('Makes each item `{"Value": item}`.'),
});

const variableName = z
  .string()
  .max(30, 'must have at most 30 characters')
  .regex(/^[A-Za-z_]\w*$/, 'must be an identifier: letters, digits and _, with no digit first')
  .optional();
const loopId = z.string().optional();

const budgetLimit = z.number().min(0).describe('The run pauses once the costs add up to this.');

/** The limits of a For-Each, once their templates over `$vars` and `$trigger` are evaluated. */
export const loopLimitsSchema = z.object({
  concurrency: z
    .union([z.int().min(1).max(MOST_CONCURRENCY), z.literal('auto')], {
      error: ({ input }) => `expected a number or auto, found ${JSON.stringify(input)}`,
    })
    .default(1)
    .describe(
      'The most items in flight: up to 512 for each of its `workers`. [`auto`](pace.md#concurrency-auto) finds what the server takes.',
    ),
  workers: z
    .int()
    .min(1)
    .max(MOST_WORKERS)
    .default(1)
    .describe('The most workers that share a chunked loop.'),
  rateLimit: rateLimitSchema('item attempts').describe(
    'One of the three. It spaces the starts evenly, over all workers.',
  ),
  budget: z.object({ limit: budgetLimit }).optional(),
});

export function limitsFrom({
  concurrency,
  workers,
  rateLimit,
  budget,
}: z.output<typeof loopLimitsSchema>): LoopLimits {
  const slots = concurrency === 'auto' ? { concurrency: MOST_SLOTS, auto: true as const } : { concurrency };
  return { ...slots, workers, ratePerSecond: perSecondIn(rateLimit), budget: budget?.limit };
}

/** The templates that are evaluated for each item. */
export const perItemFields = {
  itemKey: writtenTemplate
    .optional()
    .describe('Gives text or a number that names the item. It is `$key`, and finds the item later.'),
  inOrderBy: writtenTemplate
    .optional()
    .describe('Items for which it gives the same value run one at a time, in index order.'),
  remember: z
    .union([
      z.boolean(),
      z.strictObject({
        compare: writtenTemplate
          .optional()
          .describe('What must differ for an item to have changed. By default the whole item.'),
        maxRemovedPercent: z
          .number()
          .min(0)
          .max(100)
          .optional()
          .describe('The share of the keys that the source may lose at once. By default 10.'),
      }),
    ])
    .optional()
    .describe(
      'Runs only the items that are [new or changed](memory.md) since they last succeeded. It needs `itemKey`.',
    ),
  budget: z
    .strictObject({
      cost: anyJson
        .nonoptional()
        .describe("Gives a number when an item ends, and can read the body's nodes. Null is 0."),
      limit: budgetLimit,
    })
    .optional()
    .describe('Pauses the run when its items have cost too much.'),
};

/** The fields of a For-Each that are fixed before the run. */
export const loopPolicySchema = z.object({
  itemName: variableName.describe('`order` adds the variables `$order` and `$orderIndex`.'),
  indexName: variableName.describe('One more name for the index.'),
  crashWindow: z
    .int()
    .min(2)
    .optional()
    .describe(
      'Under `chunk`: the most items that one crash may leave unknown, or send again. By default, and at least, twice `concurrency`.',
    ),
  onDuplicate: z
    .enum(['run', 'keepFirst', 'keepLast', 'fail'])
    .default('run')
    .describe('What happens to items that have the same `itemKey`.'),
  carryOver: z
    .boolean()
    .default(false)
    .describe(
      "Puts the items that failed [ahead of the next run's source](unattended.md#carrying-failed-items-over). It needs `itemKey`.",
    ),
  errorMode: z
    .enum(['stopOnFirst', 'continue', 'continueWithRetry', 'collectAll'])
    .default('stopOnFirst')
    .describe('What a failed item does to the loop. `collectAll` is the same as `continue`.'),
  maxErrorCount: z.int().min(0).default(0).describe('Stop when this many items have failed. 0 is off.'),
  errorThresholdPercent: z
    .number()
    .min(0)
    .max(100)
    .default(0)
    .describe('Stop when more than this share of the processed items has failed. 0 is off.'),
  errorThresholdMinItems: z
    .int()
    .min(0)
    .default(1)
    .describe('The items to process before that share counts.'),
  partialResultsOnError: z
    .boolean()
    .default(true)
    .describe('False makes `results` null when item errors stop the loop early.'),
  resultMode: z
    .enum(['none', 'errorsOnly', 'last', 'all'])
    .default('none')
    .describe('What the End node collects.'),
  itemRetryConfig: retrySchema.optional().describe('The retries of an item under `continueWithRetry`.'),
  batchMode: z
    .enum(['auto', 'always', 'never'])
    .default('auto')
    .describe('Whether it opens a batch: `auto` does unless it is inside one.'),
  dispatch: z
    .enum(['auto', 'activity', 'child', 'chunk'])
    .default('auto')
    .describe('How items map to Temporal. It never changes a result.'),
  loopId: loopId.describe('Pairs it with the `endForEach` that has the same value.'),
});

export const FOR_EACH = {
  type: 'forEach',
  aliases: ['functions.loop.foreach'],
  description: 'Runs its body once for each item. Without `body`, a later `endForEach` closes it.',
  result: 'None of its own. Its End node, named `End <name>` if it has a `body`, gives the LoopResult.',
  example: { sourceArray: '{{ $trigger.result }}', itemName: 'order', concurrency: 8, errorMode: 'continue' },
  config: sourceConfigSchema.extend({
    ...loopLimitsSchema.shape,
    ...loopPolicySchema.shape,
    ...perItemFields,
  }),
  fields: Object.fromEntries(Object.keys(loopPolicySchema.shape).map((field) => [field, 'literal'])),
  hasBody: true,
  defaultTimeoutMs: () => null,
} satisfies NodeType;

export const END_FOR_EACH = {
  type: 'endForEach',
  aliases: ['functions.loop.end'],
  description: 'Closes a `forEach` that has no `body`. The nodes on a path between the two are the body.',
  result: 'The LoopResult, which expressions read as `.results`, `.result` and `._metadata`.',
  example: {},
  config: z.strictObject({ loopId: loopId.describe('Pairs it with the `forEach` that has the same value.') }),
  fields: { loopId: 'literal' },
} satisfies NodeType;

export const TRANSACTION = {
  type: 'transaction',
  description:
    'Runs its body on one database connection, and rolls everything back on any failure. ' +
    'The `sql` and `bulkInsert` nodes inside omit `url` and `connection`.',
  result: "Its last node's result.",
  example: { url: 'sqlite:orders.db' },
  config: z.strictObject({
    url: z.string().min(1).optional().describe('`postgres://…` or `sqlite:<path>`.'),
    connection: connectionName,
    isolation: isolationField,
  }),
  fields: { connection: 'connection' },
  literals: { url: databaseUrl },
  conflict: (config) => noTarget(config) ?? bothTargets(config),
  callsOut: true,
  kind: 'overwrite',
  hasBody: true,
} satisfies NodeType;

const STRUCTURAL_TYPES: NodeType[] = [FOR_EACH, END_FOR_EACH, TRANSACTION];

export function spellingsOf({ type, aliases = [] }: NodeType): string[] {
  return [type, ...aliases];
}

export function findType(registry: Registry, spelling: string): NodeType | undefined {
  return STRUCTURAL_TYPES.find((type) => spellingsOf(type).includes(spelling)) ?? registry.get(spelling);
}

export function allTypes(registry: Registry): NodeType[] {
  return [...STRUCTURAL_TYPES, ...registry.all()];
}

/** Whether a config field has its templates evaluated before the node gets it. */
export function isEvaluated({ fields }: NodeType, field: string): boolean {
  const mode = fields?.[field];
  return mode === undefined || mode === 'paged' || mode === 'url' || mode === 'connection';
}
