import { Context } from '@temporalio/activity';
import type { Job, Jobs } from '../engine/item/job';
import type { LoopNode } from '../engine/plan';
import type { Steps } from '../engine/run';
import type { LoopInput, NodeTask } from '../protocol/loop';
import { Salvage } from '../sdk/runs/history/salvage';
import { packSteps } from './pack-run';

type Named = Pick<NodeTask, 'job' | 'node' | 'steps'>;

function salvageFor({ services, plan }: Job): Salvage {
  return new Salvage(Context.current().client, services.store, plan);
}

/** Local activities that find out what a child workflow had done, which has ended without saying so. */
export function salvageActivities(jobs: Jobs) {
  return {
    async salvageItem(task: Named, workflowId: string): Promise<{ steps?: Steps }> {
      const job = await jobs.get(task.job);
      const { steps } = await salvageFor(job).graph(
        workflowId,
        job.node<LoopNode>(task.node).body,
        task.steps,
      );
      return { steps: await packSteps(job.services.store, steps, job.inlineBytes('loop')) };
    },

    async salvageLoop(task: Named, workflowId: string): Promise<Pick<LoopInput, 'continued'>> {
      const job = await jobs.get(task.job);
      return { continued: await salvageFor(job).loop(workflowId, job.node(task.node)) };
    },
  };
}
