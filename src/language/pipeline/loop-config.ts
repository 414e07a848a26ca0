import { MOST_CONCURRENCY, MOST_WORKERS, conflictIn } from '../../engine/loop/limits';
import { MOST_SLOTS, type LoopLimits } from '../../engine/plan';
import { compileTemplate, hasTemplate, isTemplate } from '../expressions/template';
import { isObject } from '../../platform/values/collection';
import type { Json, JsonObject } from '../../platform/values/value';
import { ONE_RATE } from '../../nodes/fields';
import { bulkSizeOf } from './bulk';
import { loopsAround, placeOf, type Draft } from './draft';
import type { Findings } from './findings';
import { transactionAround } from './placement';
import { limitsFrom, loopLimitsSchema } from './structural-types';

// A For-Each's config has templates of three kinds: its source is evaluated like any config, its limits once and
// over constants, and the rest for each item.

export const PER_ITEM_FIELDS = ['itemKey', 'inOrderBy', 'budget', 'remember'];

const budgetIn = ({ config: { budget = null } }: Draft): JsonObject | undefined =>
  isObject(budget) ? (budget as JsonObject) : undefined;

function defined(fields: Record<string, Json | undefined>): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as JsonObject;
}

/** The fields that give its limits, as they were written. */
export function writtenLimits(loop: Draft): JsonObject {
  const { concurrency, workers, rateLimit } = loop.config;
  const limit = budgetIn(loop)?.limit;
  return defined({ concurrency, workers, rateLimit, budget: limit === undefined ? undefined : { limit } });
}

export function perItemTemplates(loop: Draft): JsonObject {
  const { itemKey, inOrderBy, remember = null } = loop.config;
  return defined({
    itemKey,
    inOrderBy,
    cost: budgetIn(loop)?.cost,
    ...(isObject(remember) && (remember as JsonObject)),
  });
}

/** Its limits, with the highest that a template may give in the place of each. */
export function highestLimits(loop: Draft): LoopLimits {
  const written = writtenLimits(loop);
  const literal = Object.fromEntries(Object.entries(written).filter(([, value]) => !hasTemplate(value)));
  const limits = limitsFrom(loopLimitsSchema.parse(literal));
  const isOpen = (field: string): boolean => field in written && !(field in literal);
  if (isOpen('workers')) limits.workers = MOST_WORKERS;
  if (isOpen('concurrency')) limits.concurrency = Math.min(MOST_CONCURRENCY, limits.workers * MOST_SLOTS);
  if (isOpen('budget')) limits.budget = Number.MAX_SAFE_INTEGER;
  return limits;
}

/** A node that stands for the end of a loop's body, or for its start: where a per-item template is evaluated. */
export function standIn(loop: Draft, field: string): Draft {
  const edges = field === 'budget' ? loop.body.filter(({ orphan }) => !orphan).map((from) => ({ from })) : [];
  return { ...loop, kind: 'step', index: -1, parent: loop, body: [], end: undefined, undo: undefined, edges };
}

/** The rules that hold between the fields of a For-Each. */
export function checkLoopConfig(loop: Draft, findings: Findings): void {
  const { config } = loop;
  const refuse = (field: string, reason: string): void =>
    findings.add('INVALID', placeOf(loop, 'config', field), `config.${field}: ${reason}.`);
  const number = (value: Json | undefined, otherwise?: number): number | undefined =>
    value === undefined ? otherwise : typeof value === 'number' ? value : undefined;

  const concurrency = config.concurrency === 'auto' ? 1 : number(config.concurrency, 1);
  const limits = { concurrency, workers: number(config.workers, 1) };
  const conflict = conflictIn(limits, {
    ordered: config.inOrderBy !== undefined || undefined,
    crashWindow: number(config.crashWindow),
    bulkSize: bulkSizeOf(loop),
  });
  if (conflict && (limits.concurrency ?? 0) <= MOST_CONCURRENCY) refuse(...conflict);

  const { rateLimit = null, budget = null, onDuplicate = 'run' } = config;
  // The schema sees this only where the limit holds no template.
  if (isObject(rateLimit) && hasTemplate(rateLimit as Json) && Object.keys(rateLimit).length !== 1)
    refuse('rateLimit', ONE_RATE);
  if (isTemplate(budget)) refuse('budget', 'must be an object with "cost" and "limit"');
  else if (budget !== null && (loopsAround(loop).length || transactionAround(loop))) {
    refuse('budget', 'only an outermost loop, outside any transaction, can have one');
  }
  if (onDuplicate !== 'run' && config.itemKey === undefined)
    refuse('onDuplicate', 'needs an itemKey to know duplicates by');
  if (config.carryOver === true) {
    if (loop.parent)
      refuse('carryOver', 'only an outermost loop, outside any transaction, can carry its items over');
    else if (config.itemKey === undefined)
      refuse('carryOver', 'needs an itemKey to know the items by in the next run');
    else if ((config.errorMode ?? 'stopOnFirst') === 'stopOnFirst') {
      const message =
        'config.carryOver: under stopOnFirst a failed item fails the loop, and then nothing is carried. Set errorMode: continue.';
      findings.add('NO_EFFECT', placeOf(loop, 'config', 'carryOver'), message);
    }
  }

  for (const { path, variable } of compileTemplate(writtenLimits(loop)).references) {
    if (variable === 'vars' || variable === 'trigger') continue;
    const message = `config.${path.join('.')}: a limit can read only $vars and $trigger.`;
    findings.add('BAD_EXPRESSION', placeOf(loop, 'config', ...path), message);
  }
}
