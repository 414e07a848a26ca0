import type { LoopRecord } from '../../engine/loop/loop-record';
import { allNodes, type Graph, type LoopNode, type PlanNode } from '../../engine/plan';
import type { NodeRun } from '../../engine/run';
import { readJournal } from '../../engine/log/journal';
import type { Store } from '../../platform/store/store';
import { blankMessage } from '../../platform/values/causes';
import type { Failure } from '../../platform/values/errors';
import type { RunRecord } from './history/record';
import type { ErrorGroup } from './item-lines';

/** Messages that differ in more than numbers and quotations must not fill the memory. */
const MOST_GROUPS = 10_000;
const OTHER_MESSAGES = '(other messages)';

type Note = (node: string, failure: Failure, path: number[]) => void;

/** The failures of a run's items by cause, the most frequent first. With a name, those in that node. */
export async function errorGroups(record: RunRecord, name?: string): Promise<ErrorGroup[]> {
  if (!record.history.compiled && !record.history.endedAt) return [];
  const nodes = name === undefined ? undefined : record.pathTo(name);
  const wanted = nodes && new Set([...allNodes(nodes.slice(-1))].map((node) => node.name));
  const groups = new Map<string, ErrorGroup>();

  const note: Note = (node, { code, message: example }, path) => {
    if (wanted?.has(node) === false) return;
    const idOf = (message: string): string => JSON.stringify([node, code, message]);
    let message = blankMessage(example);
    if (groups.size >= MOST_GROUPS && !groups.has(idOf(message))) message = OTHER_MESSAGES;
    const group = groups.get(idOf(message));
    if (group) return void group.count++;
    const first = { firstIndex: path.at(-1)!, ...(path.length > 1 && { firstPath: path }) };
    groups.set(idOf(message), { node, code, message, count: 1, ...first, example });
  };

  const walk = new FailureWalk(record.store, note);
  for (const node of nodes?.slice(0, 1) ?? record.history.compiled?.outline.graph ?? []) {
    if (node.kind !== 'step') await walk.inside(node, (await record.runOf(node)) ?? {}, []);
  }
  return [...groups.values()].sort((a, b) => b.count - a.count);
}

/** Whether a failure of this node, or of an item of this loop, is in the group with that message. */
export function hasCause(node: string, { message }: Failure, cause: string): boolean {
  // What is in this group depends on the order of the walk, so only the code can narrow it down.
  if (cause === OTHER_MESSAGES) return true;
  return [message, withoutName(node, message)].some((text) => blankMessage(text) === cause);
}

function withoutName(loop: string, message: string): string {
  const prefix = `${loop}: `;
  return message.startsWith(prefix) ? message.slice(prefix.length) : message;
}

/** Finds each failure once, at the node where it began. */
class FailureWalk {
  constructor(
    private readonly store: Store,
    private readonly note: Note,
  ) {}

  /** Gives whether a failure inside the node accounts for the node's own. */
  async inside(node: PlanNode, { trail, body }: Partial<NodeRun>, path: number[]): Promise<boolean> {
    if (node.kind === 'transaction') return body !== undefined && this.scope(node.body, body, path);
    if (node.kind !== 'loop' || !trail) return false;
    await this.items(node, trail, path);
    return node.policy.stopOnFirst && trail.stoppedAt !== undefined;
  }

  private async items(loop: LoopNode, { journal }: LoopRecord, outer: number[]): Promise<void> {
    // An item that succeeded, or is unfinished, may hold inner items that failed.
    const isFlat = loop.body.every(({ kind }) => kind === 'step');
    for await (const records of readJournal(this.store, journal, { failedOnly: isFlat, unfinished: true })) {
      for (const { index, runs, error, progress, steps } of records) {
        const path = [...outer, index];
        if (progress) {
          for (const node of progress.hasBegun ? loop.body : [])
            await this.inside(node, { trail: steps?.[node.name]?.items?.trail }, path);
          continue;
        }
        const isExplained = await this.scope(loop.body, runs, path);
        if (!error || (isExplained && error.code !== 'UNDO_FAILED')) continue;
        this.note(loop.name, { code: error.code, message: withoutName(loop.name, error.message) }, path);
      }
    }
  }

  /** Gives whether any of the nodes failed. A failure that an edge handles is none. */
  private async scope(graph: Graph, runs: NodeRun[], path: number[]): Promise<boolean> {
    let hasFailed = false;
    for (const [position, node] of graph.entries()) {
      const run = runs[position];
      if (!run || node.handled) continue;
      const isExplained = node.kind !== 'step' && (await this.inside(node, run, path));
      if (run.status !== 'failed') continue;
      hasFailed = true;
      if (!isExplained && path.length) this.note(node.name, run.error!, path);
    }
    return hasFailed;
  }
}
