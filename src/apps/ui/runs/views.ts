import type { Run } from '../../../sdk/client';
import type { DataflowRun } from '../../../sdk/client/dataflow';
import type { JsonObject } from '../../../platform/values/value';
import type { DataflowRunView, PipelineRunView } from '../api';
import { diagramOf } from './diagram';
import { stepsOf } from './trace';

export async function pipelineView(run: Run): Promise<PipelineRunView> {
  const report = await run.report();
  const nodes = Object.entries(report.nodes).map(([name, { output, ...node }]) => [name, node] as const);
  // A worker may take the run up between the two reads, and the page needs a report for each node that it draws.
  const outline = nodes.length ? await run.outline() : undefined;
  return {
    kind: 'pipeline',
    report: { ...report, output: null, nodes: Object.fromEntries(nodes) },
    temporalUrl: run.temporalUrl,
    diagram: outline && diagramOf(outline),
    historyDetail: outline?.historyDetail,
    stopReasons: (outline?.graph ?? []).flatMap((node) => {
      const result =
        node.kind === 'loop' ? (report.nodes[node.end]?.output as JsonObject | undefined) : undefined;
      return typeof result?.stopReason === 'string' ? { loop: node.name, reason: result.stopReason } : [];
    }),
  };
}

export async function dataflowView(run: DataflowRun): Promise<DataflowRunView> {
  const whole = await run.report();
  const { message, trace, ...report } = whole;
  const view = { kind: 'dataflow', report, temporalUrl: run.temporalUrl, steps: stepsOf(whole) } as const;
  if (!message) return { ...view, trace: 'none' };
  const { audit_trail, ...rest } = message;
  const extent = trace?.truncated ? 'truncated' : 'whole';
  return { ...view, trace: trace ? extent : 'none', message: rest };
}
