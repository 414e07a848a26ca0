import type { DiagramNode, NodeReport, PipelineRunView } from '../../api';
import type { Counts } from '../parts/status';
import type { Capture, Live } from './live';

export interface NodeState extends NodeReport {
  items?: Counts;
  captures: Capture[];
}

/** A node's report, with the counts of the live frames where those are ahead. */
export function stateOf({ report }: PipelineRunView, live: Live, node: DiagramNode): NodeState {
  // A transaction's last tile is no node, and shares the fate of its head.
  const name = node.generated ? node.parent! : node.id;
  const state = { ...report.nodes[name], captures: live.nodes.get(name)?.captures ?? [] };
  if (state.status !== 'running') return state;

  const { count = 0, failed = 0 } = live.nodes.get(name) ?? {};
  if (count > (state.count ?? 0)) Object.assign(state, { count, failedCount: failed });
  const items = live.loops.get(name);
  const done = (counts?: Counts): number => (counts ? counts.succeeded + counts.failed : -1);
  return done(items) > done(state.items) ? { ...state, items } : state;
}

/** The For-Eaches whose items a node runs for, outermost first. A For-Each counts itself, and an End does not count its own. */
export function loopsOf(nodes: DiagramNode[], node: DiagramNode): DiagramNode[] {
  const parentOf = ({ parent }: DiagramNode): DiagramNode | undefined =>
    nodes.find(({ id }) => id === parent);
  const loops: DiagramNode[] = [];
  for (let at = node.kind === 'end' ? parentOf(parentOf(node)!) : node; at; at = parentOf(at)) {
    if (at.kind === 'loop') loops.unshift(at);
  }
  return loops;
}
