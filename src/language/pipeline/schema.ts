import { z } from 'zod';
import { DEFAULT_OUTAGE_MS } from '../../engine/plan';
import { connectionSchema } from '../../nodes/connections/schema';
import { anyJson, duration, jsonSchema, repeatSchema } from '../../nodes/fields';
import { parseDuration } from '../../platform/values/duration';
import { LIMITS } from '../../platform/values/limits';
import type { Json, JsonObject } from '../../platform/values/value';
import { triggersSchema } from './triggers';
import { writtenTemplate } from '../../nodes/references';

export const retrySchema = z.strictObject({
  maxAttempts: z.int().min(1).default(3).describe('The most attempts, the first included.'),
  initialDelayMs: z.number().min(0).default(1000).describe('The wait before the second attempt.'),
  maxDelayMs: z
    .number()
    .min(0)
    .default(120_000)
    .describe('The longest wait, unless `Retry-After` asks for more.'),
  multiplier: z.number().min(1).default(2).describe('Each wait is this many times the one before.'),
  jitterFactor: z.number().min(0).max(1).default(0.1).describe('Each wait varies by this share, up or down.'),
  outage: duration
    .default(DEFAULT_OUTAGE_MS / 1000)
    .describe(
      'How long a server that is [down or at its limit](pace.md#limits-and-outages) is waited for, using no attempt. 0 turns that off.',
    ),
});

const timeout = duration.refine(
  (value) => parseDuration(value) !== 0,
  'a timeout must be above zero. Leave it out to get the default',
);

const failureSettings = {
  onError: z
    .enum(['stopPipeline', 'continueExecution'])
    .optional()
    .describe('Whether a failure ends the item or the run (the default), or gives null and goes on.'),
  retryOnFail: z.boolean().optional().describe('Repeat the node after a transient error.'),
  retryOnTimeout: z.boolean().optional().describe('Repeat the node after its timeout.'),
  retry: retrySchema.optional().describe('How often, and after what waits, the node is repeated.'),
};

const nodeSettingsSchema = z.strictObject({
  timeout: timeout.optional().describe('The limit for one attempt: seconds, or text such as `1h30m`.'),
  ...failureSettings,
  repeat: repeatSchema.describe(
    'When its call may be [sent again](steps.md) for the same item. By default `auto`, which goes by the kind of call.',
  ),
  once: z
    .strictObject({
      key: writtenTemplate.describe('Gives text or a number. All steps with the same key share one call.'),
      for: timeout.optional().describe('How long a result is kept. By default for ever.'),
    })
    .optional()
    .describe('Makes [one call for each key](memory.md#one-call-for-each-key), over all items and runs.'),
  readOnly: z.boolean().optional().describe('Its call changes nothing, as a search by POST.'),
});

const documentSettingsSchema = z.strictObject({
  timeout: timeout.optional().describe('The limit for the whole run: seconds, or text such as `1h30m`.'),
  historyDetail: z
    .enum(['minimal', 'standard', 'full'])
    .default('standard')
    .describe('How much is kept of each loop item.'),
  repeat: repeatSchema.describe('The `repeat` of every node that, like its connection, has none.'),
  ...failureSettings,
});

export const edgeSchema = z.union([
  z.string(),
  z.strictObject({
    node: z.string().describe('The node to wait for.'),
    // YAML reads the branches of a condition as booleans.
    branch: z.union([z.string(), z.boolean(), z.number()]).optional().describe('The branch that leads here.'),
    on: z
      .enum(['success', 'failure', 'always'])
      .optional()
      .describe('The ending of that node which leads here.'),
  }),
]);

const name = z.string().regex(/\S/, 'must not be empty');
const nodeList = z.array(z.unknown()).min(1, 'must list at least one node');
export const anyObject = z.record(z.string(), z.unknown());

/** A node's own keys. Its config and the nodes in its body are checked apart. */
export const nodeSchema = z.strictObject({
  name: name.describe('Unique in the document.'),
  type: z.string().describe('The node type.'),
  description: z.string().optional().describe('Free text.'),
  config: anyObject.nullish().describe("The type's fields."),
  after: z
    .union([...edgeSchema.options, z.array(edgeSchema)])
    .optional()
    .describe('What it waits for. By default the node listed before it; `[]` makes it a root.'),
  when: anyJson.optional().describe('A condition. False skips this node only.'),
  body: nodeList.optional().describe('The nodes inside a `forEach` or a `transaction`.'),
  onRemoved: nodeList
    .optional()
    .describe(
      'On a `forEach` with `remember`: the nodes that run for each key that its source no longer has.',
    ),
  undo: nodeList.optional().describe('In a loop: the nodes that take back its effect if its item fails.'),
  settings: nodeSettingsSchema.optional().describe('Its timeout, and what happens when it fails.'),
  position: z
    .strictObject({ x: z.number(), y: z.number() })
    .optional()
    .describe('Its place in the designer.'),
});

export const documentSchema = z.strictObject({
  $schema: z.string().optional().describe('For editors.'),
  name: name.describe("The pipeline's name, which leads its run ids."),
  description: z.string().optional().describe('Free text.'),
  vars: anyObject.optional().describe('Constants, read as `$vars`.'),
  environments: z
    .record(
      name,
      z
        .strictObject({
          vars: anyObject.optional().describe("They replace the document's vars of the same name."),
        })
        .nullable(),
    )
    .optional()
    .describe('What `--env` can name. Each has its own state, memory, buffers and schedules.'),
  input: jsonSchema.optional().describe("A JSON Schema for the run's input."),
  state: anyObject
    .refine(
      (values) => Buffer.byteLength(JSON.stringify(values)) <= LIMITS.stateBytes,
      'must take at most 64 KiB',
    )
    .optional()
    .describe('The first values of `$state`, which is kept between runs.'),
  triggers: triggersSchema
    .optional()
    .describe('The schedules and webhooks that `fanfold serve` starts it by.'),
  connections: z
    .record(z.string(), connectionSchema)
    .optional()
    .describe(
      'Servers by name, with their credentials and limits. Their templates can read `$vars` and `$secret`.',
    ),
  settings: documentSettingsSchema.optional().describe("The run's settings, and defaults for the nodes'."),
  nodes: nodeList.describe('The nodes, each of which follows the one before unless it has `after`.'),
  finally: nodeList
    .optional()
    .describe('Nodes that run when the run ends, however it ends. They read `$run`.'),
});

export type NodeSettings = z.input<typeof nodeSettingsSchema>;

export interface PipelineNode extends Omit<
  z.input<typeof nodeSchema>,
  'config' | 'when' | 'body' | 'undo' | 'onRemoved'
> {
  config?: JsonObject | null;
  when?: Json;
  body?: PipelineNode[];
  undo?: PipelineNode[];
  onRemoved?: PipelineNode[];
}

export interface PipelineDocument extends Omit<
  z.input<typeof documentSchema>,
  'vars' | 'state' | 'connections' | 'nodes' | 'finally'
> {
  vars?: JsonObject;
  state?: JsonObject;
  connections?: Record<string, JsonObject>;
  nodes: PipelineNode[];
  finally?: PipelineNode[];
}
