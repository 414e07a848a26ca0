import type { z } from 'zod';
import type { Builtin } from './functions/define';
import type { Integration } from './integrations/define';
import type { Rule } from './rule';
import type { ForEach, Loop, taskSchema, workflowSchema } from './schema';

/** The workflows of a file, loaded, in the order that they run. */
export type Program = Workflow[];

export interface Workflow extends Omit<z.output<typeof workflowSchema>, 'tasks'> {
  loop?: Loop;
  setup: Step[];
  steps: Step[];
}

/** Groups are flattened, so that one number says where a run is. */
export type Step = Task | GroupStart | GroupEnd;

export interface Task extends z.output<typeof taskSchema> {
  kind: 'task';
  for_each?: ForEach;
  /** With neither of these, the function is a plugin's handler. */
  builtin?: Builtin;
  integration?: Integration;
  /** The input as the built-in's or the integration's schema gave it. */
  config?: unknown;
}

export interface GroupStart {
  kind: 'group';
  condition: Rule;
  /** How many steps follow it, up to and with its end. */
  span: number;
}

export interface GroupEnd {
  kind: 'end';
  terminal: boolean;
}
