import type { StepNode } from '../plan';
import type { NodeRun, Scope } from '../run';

import { checkItem } from '../../platform/values/check';
import { materialize } from '../../platform/values/collection';
import { andThen, type Awaitable, type ValueObject } from '../../platform/values/value';
import { parseConfig } from './prepared-node';

import { joinRequest } from './bulk';
import { Call } from './call';
import type { Surroundings } from './surroundings';
import { commitAlone } from './unbatched';

/** One attempt at a node that has no body. */
export function attemptStep(around: Surroundings, node: StepNode, scope: Scope): Awaitable<NodeRun> {
  return Call.make(around, node, scope, node.batch ? stage : node.bulk ? joinRequest : perform);
}

function perform(call: Call): Awaitable<NodeRun> {
  const definition = call.prepared.definition!;
  return andThen(call.prepared.config(call.scopeVariables), (config) => {
    if ('batch' in definition) return commitAlone(call, definition, config);
    const result = definition.run(parseConfig(definition.config, config), call);
    // A plugin's promise may come from another realm or library.
    const isPromise = typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
    return isPromise
      ? Promise.resolve(result).then((value) => call.completed(value))
      : call.completed(result);
  });
}

/** A row that cannot be committed fails its own item here, rather than the whole batch later. */
function stage(call: Call): Awaitable<NodeRun> {
  const { prepared } = call;
  const { staged } = (prepared.node as StepNode).batch!;
  const fields = prepared.config(call.scopeVariables, (field) => staged.includes(field));
  return andThen(andThen(fields, materialize), (row): NodeRun => {
    parseConfig(prepared.stagedSchema, row as ValueObject);
    return {
      status: 'completed',
      output: { result: null },
      staged: { [call.node]: [checkItem(row, 'its row')] },
    };
  });
}
