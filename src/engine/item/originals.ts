import { compileTemplate } from '../../language/expressions/template';
import type { Variables } from '../../language/expressions/types';
import type { Original } from '../../nodes/define';
import { HeldBytes } from '../../platform/store/held-bytes';
import type { Bytes } from '../../platform/values/bytes';
import {
  andThen,
  type Awaitable,
  type Json,
  type JsonObject,
  type Value,
  type ValueObject,
} from '../../platform/values/value';
import { allNodes, type Plan } from '../plan';
import type { Secrets } from './secrets';
import type { Services } from './services';

// A result that was parsed or decoded may be passed on whole, and must then go as it came. So its output keeps the
// bytes that it was read from, if the plan has a node that could want them.

/** Where the view of an output has its original, out of the reach of templates. */
export const ORIGINAL = Symbol('original');

type View = ValueObject & { [ORIGINAL]?: Bytes & JsonObject };

/** The original of the output, among these variables, whose result is this very value. */
export function originalOf(variables: Variables, value: Value): (Bytes & JsonObject) | undefined {
  if (value === null) return undefined;
  const views = [...Object.values(variables.get('node')!), ...(variables.get('input') as Value[])];
  return (views as (View | null)[]).find((view) => view?.[ORIGINAL] && view.result === value)?.[ORIGINAL];
}

/** An original as it is kept. One that has a secret in it becomes its text without that, in UTF-8. */
export function heldOriginal(original: Original, secrets: Secrets | undefined): Value {
  const [{ content, text }, label] = [original, original.label()];
  const hidden = secrets?.hideText(text) ?? text;
  const contentType = label.contentType.replace(/(;\s*charset=)[^;]*/i, '$1utf-8');
  const held = (
    hidden === text
      ? new HeldBytes(content, label)
      : new HeldBytes(Buffer.from(hidden), { ...label, contentType })
  ) as HeldBytes & JsonObject;
  return secrets?.hide(held) ?? held;
}

/** Has a field give its value's original, if there is one. A staged row must have it, since it outlives its variables. */
export function withOriginal(
  evaluate: (variables: Variables) => Awaitable<Value>,
): (variables: Variables) => Awaitable<Value> {
  return (variables) => andThen(evaluate(variables), (value) => originalOf(variables, value) ?? value);
}

const passedOn = new WeakMap<Plan, Set<string>>();

/** Whether some node may pass on this one's result whole, directly or by way of nodes such as `set`. */
export function isPassedOn(plan: Plan, { registry }: Services, name: string): boolean {
  if (!passedOn.has(plan)) passedOn.set(plan, findPassedOn(plan, registry));
  return passedOn.get(plan)!.has(name);
}

function findPassedOn({ outline, sources }: Plan, registry: Services['registry']): Set<string> {
  const nodes = [...allNodes(outline.graph)];
  const found = new Set<string>();
  const follow = (template: Json | undefined): void => {
    for (const { variable, member, fields = [] } of compileTemplate(template ?? null).references) {
      if (!['node', 'input', '*'].includes(variable) || !['', 'result'].includes(fields.join())) continue;
      for (const { name, callsOut } of nodes) {
        if (found.has(name) || (variable === 'node' && member !== undefined && member !== name)) continue;
        found.add(name);
        if (!callsOut) follow(sources[name]?.config);
      }
    }
  };
  for (const node of nodes) {
    const config = sources[node.name]?.config;
    const field = node.kind === 'step' && registry.get(node.type)?.passesOn?.(config);
    if (field) follow(config[field]);
  }
  return found;
}
