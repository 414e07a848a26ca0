import type { Client } from '@temporalio/client';
import type { LoopRecord } from '../../../engine/loop/loop-record';
import {
  allNodes,
  outputName,
  topLevelOf,
  type LoopNode,
  type Outline,
  type PlanNode,
} from '../../../engine/plan';
import type { NodeRun } from '../../../engine/run';
import { recordingFor } from '../../../engine/log/records';
import { childId } from '../../../protocol/ids';
import type { Manifest } from '../../../protocol/pipeline';
import type { Store } from '../../../platform/store/store';
import { FanfoldError } from '../../../platform/values/errors';
import { didYouMean } from '../../../platform/values/suggest';
import { LoopHistory, type LoopView } from './loop-history';
import type { RunHistory } from './run-history';
import { describe } from './describe';
import { type SalvagedGraph, UNTOLD, Salvage } from './salvage';

/** All that is known of a run: its event log, those of its open loops, and the pages that they refer to. */
export class RunRecord {
  private readonly loops = new Map<string, LoopHistory>();

  constructor(
    private readonly temporal: Client,
    readonly store: Store,
    readonly history: RunHistory,
  ) {}

  /** The same run, for a reader of its own. Following an open loop is not something that two can share. */
  async fork(): Promise<RunRecord> {
    return new RunRecord(this.temporal, this.store, await this.history.update());
  }

  get id(): string {
    return this.history.id;
  }

  get outline(): Outline {
    const { compiled, failure } = this.history;
    if (compiled) return compiled.outline;
    throw new FanfoldError(
      'NOT_FOUND',
      failure
        ? `The run "${this.id}" never began: ${failure.message}`
        : `No worker has taken up the run "${this.id}" yet.`,
    );
  }

  async manifest(): Promise<Manifest | undefined> {
    const { compiled } = this.history;
    return compiled && this.store.read<Manifest>(compiled.job);
  }

  /** The nodes from the top level down to this one. An End node's name leads to its For-Each. */
  pathTo(name: string): PlanNode[] {
    const { names } = this.outline;
    const isIt = (node: PlanNode): boolean => node.name === name || outputName(node) === name;
    const path: PlanNode[] = [];
    for (let nodes = topLevelOf(this.outline); ;) {
      const next = nodes.find((node) => [...allNodes([node])].some(isIt));
      if (!next) break;
      if (next.undo?.some(isIt)) {
        throw new FanfoldError(
          'NOT_FOUND',
          `"${name}" is part of the undo of "${next.name}", and has no records of its own.`,
        );
      }
      path.push(next);
      if (isIt(next) || next.kind === 'step') return path;
      nodes = next.body;
    }
    const reason = names.includes(name)
      ? `"${name}" has no path to its loop's End, so it never runs.`
      : `The run "${this.id}" has no node "${name}".${didYouMean(name, names)}`;
    throw new FanfoldError('NOT_FOUND', reason);
  }

  /** A top-level node's run, read from the store. For an open loop it has only the trail so far. */
  async runOf(node: PlanNode): Promise<Partial<NodeRun> | undefined> {
    const ended = this.history.ended.get(node.name);
    if (ended && (ended.trail || node.kind !== 'loop'))
      return this.store.unpack({ ...ended, output: undefined, exports: undefined });
    if (node.kind !== 'loop' || !this.history.begun.has(node.name)) return undefined;
    const { plan } = (await this.manifest())!;
    return { trail: await this.loopHistory(node).trail(recordingFor(plan, node)) };
  }

  /** A top-level loop's live view. Undefined if it has read no source. */
  async viewOf(loop: LoopNode): Promise<LoopView | undefined> {
    const ended = this.history.ended.get(loop.name);
    if (!ended) return this.history.begun.has(loop.name) ? this.loopHistory(loop).view() : undefined;
    const { total = 0, live } = (await this.store.unpack<LoopRecord | undefined>(ended.trail)) ?? {};
    return live && { total, dispatch: ended.dispatch, inFlight: 0, live, settled: () => [Infinity] };
  }

  /** What a run that has ended had done, as far as it has not recorded that itself. */
  async salvage({ plan }: Manifest): Promise<SalvagedGraph> {
    // Its workflows are found by their ids, and ended if they are open.
    const latest = await describe(this.temporal, this.id);
    if (latest?.workflowExecutionInfo!.execution!.runId !== this.history.runId)
      throw new FanfoldError(UNTOLD, 'another run has its id now.');
    const salvage = new Salvage(this.temporal, this.store, plan);
    return salvage.graph(this.id, plan.outline.graph, this.history.compiled!.steps);
  }

  private loopHistory(loop: LoopNode): LoopHistory {
    let history = this.loops.get(loop.name);
    if (!history) {
      history = new LoopHistory(this.temporal, this.store, childId(this.id, loop.name), loop);
      this.loops.set(loop.name, history);
    }
    return history;
  }
}
