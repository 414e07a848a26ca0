import { z } from 'zod';
import { TaskCall, outcomeOf, type CallResult, type Handler } from '../call';
import { endingOf, within } from '../integrations/define';
import { copyOf } from '../json';
import { calloutAt } from '../state';
import { endsWorkflow, errorIn, hardError, hardErrorOf, type Ending } from '../outcome';
import type { Task } from '../program';
import { assembleMessage } from '../recorder';
import { defineNode, type NodeContext, type NodeDefinition } from '../../../nodes/define';
import { anyJson } from '../../../nodes/fields';
import { Registry } from '../../../nodes/registry';
import { checkItem } from '../../../platform/values/check';
import { FanfoldError, messageOf, toFailure } from '../../../platform/values/errors';
import type { Json, Value } from '../../../platform/values/value';
import type { Secrets } from '../../../engine/item/secrets';
import type { DataflowServices } from './services';
import type { Archive } from './archive';
import { CALL_TYPE, GATE_TYPE, skipsFailure } from './plan';

/** As for a plugin's node. */
const HANDLER_TIMEOUT_MS = 600_000;
const LONGEST_REASON = 500;

/** The result of a call node. */
export interface Called {
  /** Or, if it is past the limits for a node's result, its key in the store. */
  call: CallResult | string;
  /** Why no later element is to be called. */
  stop?: string;
}

async function runHandler(
  handler: Handler | undefined,
  { function: { name, input } }: Task,
  call: TaskCall,
  { signal }: NodeContext,
): Promise<Ending> {
  if (!handler)
    return { error: hardError('FUNCTION_NOT_FOUND', `${name}: start this worker with its --plugin`) };
  try {
    return await within(HANDLER_TIMEOUT_MS, signal, async (limited) => {
      try {
        return outcomeOf(await handler(call.handlerContext(limited), copyOf(input)));
      } catch (thrown) {
        return { error: hardErrorOf(thrown) };
      }
    });
  } catch (timeout) {
    return { error: hardError('TIMEOUT_ERROR', messageOf(timeout)) };
  }
}

/** Field by field, since a secret that happens to spell one of these names must not change it, nor where a write goes. */
function hidden(result: CallResult, secrets: Secrets): CallResult {
  const hide = <T extends object>(record: T): T =>
    Object.fromEntries(
      Object.entries(record).map(([field, value]) => [
        field,
        field === 'path' ? value : secrets.hide(value as Json),
      ]),
    ) as T;
  const error = errorIn(result.ending);
  return {
    ...result,
    ending: error ? { error: hide(error) } : result.ending,
    changes: result.changes.map(hide),
    errors: result.errors.map(hide),
    collected: result.collected && secrets.hide(result.collected),
  };
}

function reasonOf(ending: Ending): string {
  if (typeof ending === 'string') return `the handler returned "${ending}"`;
  return 'error' in ending
    ? ending.error.message.slice(0, LONGEST_REASON)
    : `the handler returned status ${ending.status}`;
}

function callNode(
  { store, secrets, handlers, connectors }: DataflowServices,
  archive: Archive,
): NodeDefinition {
  return defineNode({
    type: CALL_TYPE,
    description: "Calls a dataflow task's handler or integration, on its own copy of the message.",
    config: z.object({
      run: z.string(),
      state: z.string(),
      index: z.number().optional(),
      element: anyJson.optional(),
    }),
    callsOut: true,
    async run({ index, element = null, ...saved }, node) {
      const [run, state] = [await archive.run(saved.run), await archive.state(saved.state)];
      const callout = calloutAt(run.program, state.cursor);
      const { task } = callout;
      const { environment, idempotencyKey, signal } = node;
      const read: string[] = [];
      const secret = (name: string): string => (read.push(name), secrets.get(name));
      const call = new TaskCall(
        callout,
        state.context,
        { idempotencyKey, payload: run.payload, families: run.operator_families, secret },
        index === undefined ? undefined : { index, value: element },
      );

      let ending: Ending = 'success';
      if (task.integration) {
        const message = async () =>
          assembleMessage(
            run,
            call.context.root,
            task.for_each ? { audit: [], errors: [] } : await archive.records(saved.state),
          );
        const outside = {
          environment,
          connectors,
          signal,
          runId: node.runId,
          idempotencyKey,
          message,
          onToken: secrets.learn,
          untimed: node.untimed.bind(node),
        };
        try {
          await task.integration.run(task.config, call, outside);
        } catch (error) {
          if (!skipsFailure(callout) || signal.aborted) throw error;
          // Only what would be skipped fails the node. Anything else must reach the gate.
          ending = endingOf(toFailure(error), true);
          if (ending === 'skip') throw error;
        }
      } else {
        const { name } = task.function;
        ending = await runHandler(
          Object.hasOwn(handlers, name) ? (handlers[name] as Handler) : undefined,
          task,
          call,
          node,
        );
      }

      const result = read.length ? hidden(call.result(ending), secrets.only(read)) : call.result(ending);
      const stop = endsWorkflow(ending, task.continue_on_error) ? reasonOf(result.ending) : undefined;
      try {
        return checkItem({ call: result, stop } satisfies Called, 'its result');
      } catch {
        return { call: await store.write(result), stop } satisfies Called as Value;
      }
    },
  });
}

const gateNode = defineNode({
  type: GATE_TYPE,
  description:
    'Fails an item at which the fold of a dataflow fan-out will end, so that no further call starts.',
  config: z.object({}),
  usesInput: true,
  run(_, { input }) {
    const stop = (input as Partial<Called> | null)?.stop;
    if (stop !== undefined) throw new FanfoldError('FAN_OUT_ENDS', stop);
    return null;
  },
});

/** A worker's node types, and the two that only a dataflow run's plans name. */
export class DataflowRegistry extends Registry {
  private readonly own: NodeDefinition[];

  constructor(
    private readonly services: DataflowServices,
    archive: Archive,
  ) {
    super();
    this.own = [callNode(services, archive), gateNode];
  }

  override get(type: string): NodeDefinition | undefined {
    return this.own.find((definition) => definition.type === type) ?? this.services.registry.get(type);
  }
}
