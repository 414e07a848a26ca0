import { z } from 'zod';
import { anyJson } from '../../nodes/fields';
import { overlap } from './context';
import { ROOTS } from './message';
import { condition, optional, recordedRule, type Rule } from './rule';

// The shapes of a workflow's parts. Steps are lists of unknowns here, and are read one by one in load.ts.

type Refuse = (field: string, message: string) => void;

const id = z.string().min(1, 'expected a non-empty string');
const flag = z.boolean().default(false);
const steps = z.array(z.unknown()).min(1, 'expected at least one step');
const isPath = (path: string): boolean => !path.split('.').includes('');
const slot = z.string().refine(isPath, 'expected a name, or a dotted path with no empty segment');

const over = recordedRule.refine(
  ({ source }: Rule) => typeof source === 'object' && source !== null,
  'expected an array, or an expression that gives one, such as {"var": "data.items"}',
);

function refusing<T>(check: (value: T, refuse: Refuse) => void) {
  return (value: T, issues: z.RefinementCtx): void =>
    check(value, (field, message) => issues.addIssue({ code: 'custom', path: [field], message }));
}

const loopFields = z.object({
  max: z.int(),
  init: z.int().default(0),
  increment: z.int().min(1).default(1),
  counter: optional(slot),
  as: optional(slot),
  scratch: optional(slot),
  over: over.optional(),
  setup: z.array(z.unknown()).default([]),
});
export type Loop = z.output<typeof loopFields>;

function checkLoop(loop: Loop, refuse: Refuse): void {
  if (loop.max <= loop.init) refuse('max', `it must be above "init" (${loop.init}), or no sweep would run`);
  if (loop.as && !loop.over) refuse('as', 'it needs "over"');
  if (loop.over && loop.init < 0) refuse('init', 'it cannot be negative, since it is an index into "over"');
  for (const [a, b] of [
    ['as', 'counter'],
    ['scratch', 'counter'],
    ['scratch', 'as'],
  ] as const) {
    if (loop[a] && loop[b] && overlap(loop[a], loop[b])) refuse(a, `it overlaps "${b}" (${loop[b]})`);
  }
}

const resultPath = z
  .string()
  .refine(
    (path) => isPath(path) && ROOTS.some((root) => path.startsWith(`${root}.`)),
    'expected a path below data, metadata or temp_data',
  );

const forEachFields = z.object({
  over,
  as: slot,
  max_concurrency: z.int().min(1).default(1),
  collect: optional(resultPath),
  into: optional(resultPath),
});
export type ForEach = z.output<typeof forEachFields>;

/** Where a call finds its element, and the element's index. */
export function bindingsOf({ as }: ForEach): [element: string, index: string] {
  return [`temp_data.${as}`, `temp_data.${as}_index`];
}

function checkForEach(forEach: ForEach, refuse: Refuse): void {
  const { collect, into } = forEach;
  if (collect && !into) refuse('collect', 'it needs "into"');
  if (into && !collect) refuse('into', 'it needs "collect"');
  if (collect && into && overlap(into, collect)) refuse('into', `it overlaps "collect" (${collect})`);
  for (const binding of bindingsOf(forEach)) {
    for (const field of ['collect', 'into'] as const) {
      if (forEach[field] && overlap(forEach[field], binding))
        refuse(field, `it overlaps ${binding}, which "as" sets for each call`);
    }
  }
}

export const forEachSchema = forEachFields.superRefine(refusing(checkForEach));
export const loopSchema = loopFields.superRefine(refusing(checkLoop));

const bucket = z.int().min(0).max(100);

export const workflowSchema = z.object({
  id,
  name: id,
  description: optional(z.string()),
  tasks: steps,
  priority: z.uint32().default(0),
  condition,
  continue_on_error: flag,
  channel: z.string().default('default'),
  status: z.enum(['active', 'paused', 'archived']).default('active'),
  rollout: optional(z.object({ bucket_start: bucket, bucket_end: bucket })),
  tags: z.array(z.string()).optional(),
});

export const taskSchema = z.object({
  id,
  name: z.string(),
  description: optional(z.string()),
  function: z.object({ name: id, input: anyJson }),
  condition,
  continue_on_error: flag,
  terminal: flag,
  halt_on: z.enum(['never', 'failure']).default('never'),
});

export const groupSchema = z.object({
  id,
  name: optional(z.string()),
  description: optional(z.string()),
  tasks: steps,
  condition,
  terminal: flag,
  halt_on: z.never('a group cannot have it: put it on a task').optional(),
});
