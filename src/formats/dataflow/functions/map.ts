import { z } from 'zod';
import { typeOf } from '../../../platform/values/collection';
import { messageOf } from '../../../platform/values/errors';
import { isJsonObject, type Json } from '../../../platform/values/value';
import { ROOTS } from '../message';
import { optional, recordedRule } from '../rule';
import { defineBuiltin, type Desk } from './define';

const mapping = z
  .object({
    path: recordedRule,
    logic: recordedRule.optional(),
    unset: z.boolean().default(false),
    on_null: optional(z.enum(['skip', 'unset'])),
    mode: optional(z.enum(['set', 'append', 'extend'])),
  })
  .superRefine(({ path, logic, unset, on_null, mode }, issues) => {
    const refuse = (message: string): void => issues.addIssue({ code: 'custom', message });
    if (logic && unset) refuse('a mapping has either "logic" or "unset": true, not both');
    if (!logic && !unset) refuse('a mapping needs either "logic" or "unset": true');
    if (!logic && (on_null || mode)) refuse(`"${on_null ? 'on_null' : 'mode'}" needs "logic"`);
    if (typeof path.source !== 'string' || !ROOTS.includes(path.source)) return;
    if (unset || on_null === 'unset') refuse(`the root "${path.source}" cannot be removed`);
    if (mode && mode !== 'set')
      refuse(`the root "${path.source}" is no array, so it takes no mode "${mode}"`);
  });

export const map = defineBuiltin({
  input: z.object({ mappings: z.array(mapping) }),
  run({ mappings }, desk) {
    let failed = false;
    mappings.forEach((each, index) => {
      desk.beforeMapping();
      try {
        apply(each, desk);
      } catch (error) {
        failed = true;
        // The message has no place for the cause, only the status.
        desk.log(
          'warn',
          `Mapping ${index} (${JSON.stringify(each.path.source)}) failed: ${messageOf(error)}`,
        );
      }
    });
    return failed ? { status: 500 } : 'success';
  },
});

function apply({ path: where, logic, unset, on_null, mode }: z.output<typeof mapping>, desk: Desk): void {
  const { context, changes } = desk;
  const value = logic ? logic.evaluate(desk) : null;
  if (value === null && !unset && on_null !== 'unset') return;
  const path = where.name(desk, 'path');
  const isRoot = ROOTS.includes(path);

  if (value === null) {
    if (isRoot) throw new Error(`the root "${path}" cannot be removed`);
    const change = context.remove(path);
    if (change) changes.push(change);
  } else if (mode === 'append') {
    push(path, [value], desk);
  } else if (mode === 'extend') {
    if (!Array.isArray(value))
      throw new Error(`"extend" needs an array, but the value is of type ${typeOf(value)}`);
    push(path, value, desk);
  } else {
    const root = isRoot && context.get(path);
    if (!isJsonObject(root) || !isJsonObject(value)) return void changes.push(context.set(path, value));
    context.keep(value);
    changes.push({ ...context.set(path, { ...root, ...value }), new_value: value });
  }
}

function push(path: string, elements: Json[], { context, changes }: Desk): void {
  // The elements may be the very array that they are pushed on to.
  context.keep(elements);
  const target = context.get(path) ?? null;
  if (target === null) context.set(path, []);
  else if (!Array.isArray(target)) throw new Error(`${path} is of type ${typeOf(target)}, and not an array`);
  let index = target?.length ?? 0;
  for (const element of elements) changes.push(context.set(`${path}.${index++}`, element));
}
