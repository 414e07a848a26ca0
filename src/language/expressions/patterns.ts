import { createRequire } from 'node:module';
import type { RE2JS } from 're2js';
import { messageOf } from '../../platform/values/errors';
import { LIMITS } from '../../platform/values/limits';
import type { Evaluation } from './evaluation';
import { Fault, limitFault } from './fault';

const CACHED_PATTERNS = 200;
const COMPILE_COST_PER_INSTRUCTION = 50;
const MATCH_COST_PER_INSTRUCTION = 1 / 16;

const cache = new Map<string, RE2JS>();
let engine: typeof RE2JS | undefined;

/** RE2 takes time linear in the text, so no pattern can hang a worker. */
export function compilePattern(source: string): RE2JS {
  let pattern = cache.get(source);
  if (pattern) return pattern;
  if (source.length > LIMITS.expressionLength)
    throw limitFault(`the pattern is longer than the limit of ${LIMITS.expressionLength} characters`);
  // Evaluation is synchronous, so this cannot be an `import()`.
  engine ??= (createRequire(__filename)('re2js') as typeof import('re2js')).RE2JS;
  try {
    pattern = engine.compile(source);
  } catch (error) {
    throw new Fault(messageOf(error));
  }
  if (cache.size === CACHED_PATTERNS) cache.clear();
  cache.set(source, pattern);
  return pattern;
}

export function matches(run: Evaluation, text: string, source: string): boolean {
  const isNew = !cache.has(source);
  const pattern = compilePattern(source);
  const size = pattern.programSize();
  run.spend(size * ((isNew ? COMPILE_COST_PER_INSTRUCTION : 0) + text.length * MATCH_COST_PER_INSTRUCTION));
  return pattern.test(text);
}
