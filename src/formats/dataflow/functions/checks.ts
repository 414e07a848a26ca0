import { z } from 'zod';
import { messageOf } from '../../../platform/values/errors';
import { compareCodePoints } from '../../../platform/values/value';
import { textOf } from '../json';
import { recordedRule, rule, rulesByName, type Rule, type Sight } from '../rule';
import { defineBuiltin } from './define';

// The built-ins that read the message and write nothing to it.

function shown(expression: Rule, sight: Sight): string {
  try {
    return textOf(expression.evaluate(sight));
  } catch {
    return '<eval error>';
  }
}

export const validation = defineBuiltin({
  input: z.object({ rules: z.array(z.object({ logic: rule, message: recordedRule })) }),
  run({ rules }, desk) {
    rules.forEach(({ logic, message }, index) => {
      try {
        if (logic.evaluate(desk) !== true)
          desk.errors.push({ code: 'VALIDATION_ERROR', message: shown(message, desk) });
      } catch (error) {
        desk.errors.push({
          code: 'EVALUATION_ERROR',
          message: `Failed to evaluate rule ${index}: ${desk.hide(messageOf(error))}`,
        });
      }
    });
    return desk.errors.length ? { status: 400 } : 'success';
  },
});

export const filter = defineBuiltin({
  input: z.object({ condition: rule, on_reject: z.enum(['halt', 'skip']).default('halt') }),
  run: ({ condition, on_reject }, desk) => (condition.holds(desk) ? 'success' : on_reject),
});

export const log = defineBuiltin({
  input: z.object({
    message: recordedRule,
    level: z.enum(['trace', 'debug', 'info', 'warn', 'error']).default('info'),
    fields: rulesByName({ recorded: true }),
  }),
  run({ message, level, fields }, desk) {
    const pairs = [...fields]
      .sort(([a], [b]) => compareCodePoints(a, b))
      .map(([name, value]) => `${name}=${shown(value, desk)}`);
    desk.log(level, shown(message, desk) + (pairs.length ? ` [${pairs.join(', ')}]` : ''));
  },
});
