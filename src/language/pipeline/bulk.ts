import type { StepNode } from '../../engine/plan';
import { compileTemplate } from '../expressions/template';
import type { Path, Reference } from '../expressions/types';
import type { StepDefinition } from '../../nodes/define';
import { DEFAULT_MAX_WAIT } from '../../nodes/http/bulk';
import { isObject } from '../../platform/values/collection';
import { parseDuration } from '../../platform/values/duration';
import type { JsonObject } from '../../platform/values/value';
import { isInside, placeOf, type Draft, type Drafts } from './draft';
import { formatPath, type Findings } from './findings';
import { LOOP_VARIABLES, declaredBy, transactionAround, variablesOf } from './placement';

/** The variables that a request and its response add. */
const OF_REQUEST = ['rows', 'response', 'row', 'rowIndex'];

/** The `bulk` of a node whose items share their calls, as it was written. */
export function bulkOf({ type, config }: Draft): JsonObject | undefined {
  const takesBulk = (type as Partial<StepDefinition> | undefined)?.runBulk !== undefined;
  return takesBulk && isObject(config.bulk) ? (config.bulk as JsonObject) : undefined;
}

/** For the plan of a document that has no errors. */
export function bulkPlanOf(draft: Draft): Pick<StepNode, 'bulk'> {
  const { size, maxWait = DEFAULT_MAX_WAIT } = bulkOf(draft) ?? {};
  return size ? { bulk: { size: size as number, maxWaitMs: parseDuration(maxWait)! } } : {};
}

/** The most rows in a request of a loop's own bulk nodes. Undefined if it has none. */
export function bulkSizeOf({ body }: Draft): number | undefined {
  const sizes = body
    .map((node) => (node.orphan ? undefined : bulkOf(node)?.size))
    .filter((size) => typeof size === 'number');
  return sizes.length ? Math.max(...sizes) : undefined;
}

/** Where a bulk node may stand, and what its fields may read. */
export function checkBulk(draft: Draft, { all, byName }: Drafts, findings: Findings): void {
  if (!bulkOf(draft)) return;
  const loop = draft.parent;
  if (loop?.kind !== 'loop' || transactionAround(draft)) {
    const message =
      "config.bulk gathers the items of a loop, so its node must stand directly in a loop's body, and in no transaction.";
    return findings.add('INVALID', placeOf(draft, 'config', 'bulk'), message);
  }
  const foreign = all.find((other) => other.type?.foreign && isInside(other, loop));
  if (foreign) {
    const message = `config.bulk makes its loop take chunk, which cannot hold "${foreign.name}", a call of your own ${foreign.type!.foreign}. Give that a loop of its own.`;
    findings.add('INVALID', placeOf(draft, 'config', 'bulk'), message);
  }
  const { dispatch } = loop.config;
  if ((dispatch === 'activity' || dispatch === 'child') && loop.body.find(bulkOf) === draft) {
    const message = `config.dispatch has no effect: the loop takes chunk, since "${draft.name}" has bulk.`;
    findings.add('NO_EFFECT', placeOf(loop, 'config', 'dispatch'), message);
  }

  const ofItem = ['*', 'input', ...LOOP_VARIABLES, ...declaredBy(loop).map(({ name }) => name)];
  const dependsOnItem = ({ variable, member }: Reference): boolean => {
    if (variable !== 'node') return ofItem.includes(variable) || variable === 'idempotencyKey';
    const target = member === undefined ? draft : byName.get(member);
    return target !== undefined && isInside(target, loop);
  };
  for (const reference of compileTemplate(draft.config).references) {
    const { path, variable } = reference;
    const part = path[0] === 'bulk' ? path[1] : undefined;
    let refusal: string | undefined;
    if (part === 'row') {
      if (OF_REQUEST.includes(variable) && !(variable in variablesOf(draft)))
        refusal = `$${variable} is not known yet when the row is made.`;
    } else if (variable !== 'rows' && !(part && OF_REQUEST.includes(variable)) && dependsOnItem(reference)) {
      refusal = 'Only bulk.row may depend on the item, since one request serves many.';
    }
    const whole: Path = ['config', ...path];
    if (refusal) findings.add('BAD_EXPRESSION', placeOf(draft, ...whole), `${formatPath(whole)}: ${refusal}`);
  }
}
