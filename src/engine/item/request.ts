import { hash } from 'node:crypto';
import { hasTemplate, isTemplate } from '../../language/expressions/template';
import { materialize } from '../../platform/values/collection';
import { type ValueObject, type Value, type Json } from '../../platform/values/value';
import { type StepNode, type PlanNode, allNodes } from '../plan';
import { type RequestDigest, type Scope, itemsOf } from '../run';
import type { Call } from './call';
import { ScopeVariables } from './variables';
import { digestOf, canonical } from './digest';
/** What tells one request of a node from another: its config as it was evaluated, with its secrets masked. */
export async function requestOf(call: Call, config: ValueObject): Promise<RequestDigest> {
  const { prepared, scope, scopeVariables } = call;
  const { node, definition, source } = prepared;

  let request: ValueObject;
  if (node.kind === 'transaction') request = await statementsOf(call, node);
  // A commit's rows are told apart by the commit itself.
  else if ('batch' in definition!) request = {};
  // A script may name a whole table, which would be slow to hash for each item. That stays as it is in a retry.
  else if (prepared.scriptReferences.length) {
    const outputs = node.reads.map((name) => scope.outputs[name]?.result ?? null);
    request = { ...config, $item: itemValues(scope), $node: outputs, $vars: call.context.job.plan.vars };
  } else if ((node as StepNode).bulk) {
    const masked = scopeVariables.masked().with({ idempotencyKey: '' });
    const row = await prepared.rowTemplate.evaluate(masked);
    request = { ...(await prepared.request(masked.with({ rows: [] }), {})), row };
  } else request = await prepared.request(scopeVariables.masked(), config);
  if (source.uses.includes('input') && (definition?.usesInput || prepared.scriptReferences.length))
    request.$input = call.input;
  return digestOf(request);
}

/** The statements depend on each other's results, so some cannot be evaluated ahead. The item stands in for those. */
async function statementsOf({ context: { job }, scope }: Call, node: PlanNode): Promise<ValueObject> {
  const statements: ValueObject = {};
  for (const part of allNodes([{ ...node, undo: undefined }])) {
    const prepared = job.prepare(part);
    const still = { collect: job.services.store.collect, now: () => 0, execution: () => ({}) };
    const variables = new ScopeVariables(job, scope, prepared.source, part.reads, still);
    const request = (statements[part.name] = await prepared.request(variables.masked(), {}));
    const isUnevaluated = ([field, value]: [string, Value]): boolean =>
      value === prepared.source.config[field] &&
      (prepared.definition?.fields?.[field] ?? 'paged') === 'paged' &&
      hasTemplate(value as Json);
    if (part.kind === 'loop' || Object.entries(request).some(isUnevaluated))
      statements.$item = itemValues(scope);
  }
  return statements;
}

function itemValues(scope: Scope): Value[] {
  return itemsOf(scope).map(({ value }) => value);
}

/** The hash by which version 2 told requests apart: of the config, with secrets, the time and `$execution` held still. */
export async function requestHashV2({ context: { job }, scope, prepared }: Call): Promise<string> {
  const startedAt = '2000-01-01T00:00:00.000Z';
  const still = {
    collect: job.services.store.collect,
    now: () => Date.parse(startedAt),
    execution: () => ({ startedAt }),
  };
  const variables = new ScopeVariables(job, scope, prepared.source, prepared.node.reads, still).masked(
    (name) => name,
  );
  const evaluate = async (part: Json): Promise<Json> => {
    if (isTemplate(part))
      return Promise.resolve()
        .then(async () => materialize(await prepared.template(part).evaluate(variables)))
        .catch(() => null);
    if (typeof part !== 'object' || part === null) return part;
    const members = await Promise.all(Object.values(part).map(evaluate));
    return Array.isArray(part)
      ? members
      : Object.fromEntries(Object.keys(part).map((key, at) => [key, members[at]]));
  };
  return hash('sha256', canonical([await evaluate(prepared.source.config)]), 'base64url').slice(0, 16);
}
