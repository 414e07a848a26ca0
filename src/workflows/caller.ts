import { CancellationScope } from '@temporalio/workflow';
import type { RetryPolicy, StepNode } from '../engine/plan';
import { callOptions, type Answer, type Answered, type CallerTask } from '../protocol/foreign';
import { childId, summaryOf } from '../protocol/ids';
import type { ItemResult } from '../protocol/loop';
import type { NodeResult } from '../protocol/pipeline';
import { local } from './proxies';
import type { Control } from './control';
import { causeOf } from './failures';
import { callForeign, type runCall } from './foreign';
import { batched } from './batched';

const prepare = batched((tasks: CallerTask[]) => local('Prepare calls').prepareCalls(tasks));
const finish = batched((calls: [Answered, data: Uint8Array][]) =>
  local('Finish calls').finishCalls(
    calls.map(([call]) => call),
    ...calls.map(([, data]) => data),
  ),
);

export interface Caller {
  control: Control;
  /** The node that makes the call. */
  node: StepNode;
  /** The workflow id of the run or the item, whether or not the item has a workflow. */
  parentId: string;
  summary: string;
  /** The item's retries, if they are to be the call's. */
  itemRetry?: RetryPolicy;
}

/** A node has a `run`, and an item an `outcome`, unless it was interrupted. */
type Ending = Partial<Pick<NodeResult, 'run'> & Pick<ItemResult, 'outcome' | 'steps' | 'isUntouched'>>;

/** Runs a node, or a whole item, that calls a user's own activity or workflow. */
export async function runCaller(
  task: CallerTask,
  { control, node, parentId, summary, itemRetry }: Caller,
): Promise<Ending> {
  const prepared = await prepare(task);
  if (prepared.kind !== 'call') return prepared;
  if (CancellationScope.current().consideredCancelled) return { steps: task.steps, isUntouched: true };

  const { call, ran, steps } = prepared;
  const options = {
    ...callOptions(node, call, childId(parentId, node.name)),
    ...(itemRetry && { policy: itemRetry, made: task.made }),
  };
  const inChild = (): Promise<Answer> =>
    control
      .runChild<typeof runCall>(
        'runCall',
        {
          workflowId: childId(options.workflowId, 'call'),
          staticSummary: summaryOf(summary),
          steered: false,
        },
        options,
      )
      .catch((error: unknown) => {
        const cause = causeOf(error);
        if (cause.code === 'STORE') throw error;
        return { run: { status: 'failed', error: cause } };
      });
  const [answer, data] = typeof call === 'string' ? await callForeign(options, call) : [await inChild()];
  if (answer.run.status === 'interrupted') {
    if (CancellationScope.current().consideredCancelled) return { steps };
    answer.run = { status: 'failed', error: { code: 'STOPPED', message: 'it was cancelled in Temporal' } };
  }

  if (itemRetry) {
    const { attempts = (task.made ?? 0) + 1, ...run } = answer.run;
    [task, answer.run] = [{ ...task, made: attempts - 1 }, run];
  }
  return finish([{ task: { ...task, steps }, ran, answer }, data ?? new Uint8Array()]);
}
