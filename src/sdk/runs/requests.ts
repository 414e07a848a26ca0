import type { PlanNode } from '../../engine/plan';
import type { NodeRun } from '../../engine/run';
import type { Store } from '../../platform/store/store';
import type { JsonObject, ValueObject } from '../../platform/values/value';
import { shown } from './shown';
import type { ValueReference } from './types';

/** A run's recorded request as plain JSON, in which a field that is too large is a reference. */
export async function shownRequest(
  store: Store,
  request: NonNullable<NodeRun['request']>,
  place: ValueReference['reference'],
): Promise<JsonObject> {
  const fields = typeof request === 'string' ? await store.read<ValueObject>(request) : request;
  const result: JsonObject = {};
  for (const [field, value] of Object.entries(fields)) result[field] = await shown(store, value, place);
  return result;
}

/** By name: the requests of a top-level node, and of the nodes in it if it is a transaction. */
export function* requestsIn(
  node: PlanNode,
  { request, body }: NodeRun,
): Generator<[string, NonNullable<NodeRun['request']>]> {
  if (request) yield [node.name, request];
  if (node.kind === 'transaction' && body)
    for (const [position, inner] of node.body.entries()) yield* requestsIn(inner, body[position]);
}
