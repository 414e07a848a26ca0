import { leads, orderOf } from '../../../engine/graph';
import {
  allNodes,
  changesState,
  type Graph,
  type LoopNode,
  type Plan,
  type PlanNode,
  type StepNode,
} from '../../../engine/plan';
import { isFatal, type NodeRun, type Step } from '../../../engine/run';
import { UNKNOWN_OUTCOME } from '../../../platform/values/errors';
import type { ConsumerDefinition } from '../../../nodes/define';
import type { Registry } from '../../../nodes/registry';
import type { RetryOptions } from '../types';
import type { Repair } from '../../../protocol/pipeline';
import { forgottenNode, isSame, obstacleToGoingOn, obstacleToKeeping, obstacleToRerun } from './obstacles';
import type { Past, PastNode } from './past';
import { ONLY_UNKNOWN, refusal } from './refusal';
import { decide } from '../../../engine/decide';
import { unknownOutcome } from '../../../engine/item/step-attempt';
import { settle } from '../../../engine/log/repair';
import { rewind } from '../../../engine/steps';

const NEW_RUN = 'To read the source afresh and send only the rest: fanfold run <file> --continue';

const unknownRun = unknownOutcome('it was interrupted');

/** Decides what a retry takes over and what it runs. It throws if that could repeat what has succeeded. */
export function planRepair(past: Past, plan: Plan, registry: Registry, options: RetryOptions = {}): Repair {
  return new Planner(past, plan, registry, options).plan();
}

class Planner {
  private readonly graph: Graph;
  private readonly repair: Repair;
  private readonly isSelective: boolean;

  /** The positions of the nodes that run in the retry. */
  private readonly redone = new Set<number>();

  constructor(
    private readonly past: Past,
    private readonly next: Plan,
    private readonly registry: Registry,
    private readonly options: RetryOptions,
  ) {
    this.isSelective = Boolean(options.only?.length || options.codes?.length);
    this.graph = next.outline.graph;
    const { id: of, lineage } = past.manifest;
    this.repair = {
      of,
      lineage,
      defaultRepeat: next.defaultRepeat,
      reused: {},
      loops: {},
      steps: past.steps,
    };
    rewind(this.graph, past.steps);
  }

  plan(): Repair {
    this.check(forgottenNode(this.past, this.graph));
    const beforeLoops = this.upstreamOf(this.graph.filter(({ name }) => this.past.nodes.get(name)?.loop));
    const beforeFailures = this.upstreamOf(this.graph.filter((node) => this.hasFailed(node)));
    const afterLoops = new Set<number>();

    for (const position of orderOf(this.graph)) {
      const node = this.graph[position];
      const was = this.past.nodes.get(node.name);
      const follows = (others: Set<number>): boolean => node.after.some(({ from }) => others.has(from));
      if (follows(afterLoops)) afterLoops.add(position);

      // A node before a loop made that loop's items, so it stays as it was, unless an earlier loop runs again.
      const isFixed = beforeLoops.has(position) && !afterLoops.has(position);
      const step = this.past.steps[node.name];
      const isReadAfresh =
        step?.kind === 'read' && !step.run && beforeFailures.has(position) && !beforeLoops.has(position);
      const isStale = (follows(this.redone) || isReadAfresh) && !isFixed;
      if (step && (node.kind === 'loop' || this.isChosen(was)))
        settle(step, { unknown: this.options.unknown, changed: this.options.changed });
      if (step && node.kind !== 'loop' && !isStale && this.staysUnknown(step, node)) {
        this.repair.reused[node.name] = was!.run.error ? was!.run : unknownRun;
        continue;
      }
      if (was && !isStale && !this.isUnfinished(was, node, isFixed)) {
        this.reuse(was, node);
        continue;
      }
      this.redone.add(position);
      if (node.kind === 'loop') afterLoops.add(position);
      if (was) this.redo(was, node, isStale);
    }

    if (!this.redone.size)
      throw refusal(this.repair.of, `there is nothing to run. ${this.whyNothingIsLeft()}`);
    this.keepFilesWhole();
    return this.repair;
  }

  private refuse(reason: string): never {
    throw refusal(this.repair.of, `${reason} ${NEW_RUN}`);
  }

  private check(obstacle: string | undefined): void {
    if (obstacle) this.refuse(obstacle);
  }

  private whyNothingIsLeft(): string {
    if (this.isSelective) return 'No failure is among those chosen.';
    const isUnknown = ({ run, loop }: PastNode): boolean =>
      loop
        ? this.past.manifest.plan.version > 1 && run.status !== 'completed'
        : run.error?.code === UNKNOWN_OUTCOME || run.status === 'interrupted';
    if ([...this.past.nodes.values()].some(isUnknown)) {
      return `${ONLY_UNKNOWN} Find out whether it took effect, and retry with --unknown resend or --unknown done.`;
    }
    if (this.past.manifest.limit !== undefined) return `It was a trial. ${NEW_RUN}`;
    const tallies = [...this.past.nodes.values()].flatMap(({ run }) => Object.entries(run.inner ?? {}));
    const [inner] = tallies.find(([, { failed }]) => failed) ?? [];
    if (!inner) return 'No node and no item failed.';
    return `"${inner}" failed only inside outer items that succeeded, and a retry runs whole items of the outermost loops.`;
  }

  private upstreamOf(nodes: PlanNode[], found = new Set<number>()): Set<number> {
    for (const { from } of nodes.flatMap(({ after }) => after)) {
      if (!found.has(from)) this.upstreamOf([this.graph[from]], found.add(from));
    }
    return found;
  }

  private hasFailed(node: PlanNode): boolean {
    const was = this.past.nodes.get(node.name);
    const step = this.past.steps[node.name];
    return (
      was !== undefined && !was.loop && isFatal(node, was.run) && !(step && this.staysUnknown(step, node))
    );
  }

  private isRepaired(loop: string): boolean {
    return this.redone.has(this.graph.findIndex(({ name }) => name === loop));
  }

  /** Whether a finished write has been made of what this node gave, which must then stay as it was. */
  private isBehindWrite({ name }: PlanNode): boolean {
    return this.graph.some((other) => {
      const step = this.past.steps[other.name];
      if (!other.reads.includes(name) || other.reports) return false;
      return step?.kind === 'write'
        ? other.repeat !== undefined && step.state !== undefined
        : !other.callsOut && this.isBehindWrite(other);
    });
  }

  /** Whether a loop passes on what a repaired one gives, by calls that may all be made again. */
  private isOutdated(loop: LoopNode): boolean {
    const readsRepaired = this.graph.some(
      (other) =>
        other.kind === 'loop' &&
        other !== loop &&
        [...allNodes(loop.body)].some(({ reads }) => reads.includes(other.end)) &&
        this.isRepaired(other.name),
    );
    const isReplaced = (node: PlanNode): boolean =>
      this.batchOf(node)?.replaces !== undefined || 'httpRequest' in this.registry.get(node.type)!;
    const mayRepeat = (node: PlanNode): boolean =>
      !node.undo &&
      (node.repeat ?? 'auto') === 'auto' &&
      ((node.callKind ?? 'read') === 'read' ||
        (node.callKind === 'overwrite' && node.kind === 'step' && isReplaced(node)));
    return (
      readsRepaired &&
      !changesState(loop) &&
      !loop.policy.remember &&
      [...allNodes(loop.body)].every(mayRepeat)
    );
  }

  /** A word on some items says nothing of a write outside their loop. */
  private isChosen(was: PastNode | undefined): boolean {
    const { only, codes } = this.options;
    return !only?.length && (!codes?.length || codes.includes(was?.run.error?.code ?? UNKNOWN_OUTCOME));
  }

  private staysUnknown(step: Step, { callKind: kind, repeat, retry }: PlanNode): boolean {
    return decide(step, { kind, repeat, mayResend: retry !== undefined }, false) === 'unknown';
  }

  private isUnfinished({ run, loop, node: old }: PastNode, node: PlanNode, isFixed: boolean): boolean {
    if (run.status === 'skipped') return !run.leads && (loop !== undefined || this.isReached(node));
    if (loop) {
      // A loop that errors stopped would stop there again, unless those run again or its rules have changed.
      const wouldStop =
        loop.trail.stoppedAt !== undefined &&
        node.kind === 'loop' &&
        isSame((old as LoopNode).policy, node.policy);
      return (
        loop.hasRepairs === true ||
        (!this.isSelective && !wouldStop && (run.status === 'failed' || run.partial === true || isShort(run)))
      );
    }
    // The run goes on from where it failed, so an earlier error on which it has acted stands.
    const isActedOn = (): boolean =>
      this.isBehindWrite(node) && this.graph.some((other) => this.hasFailed(other));
    if (run.status === 'failed' && !isFatal(node, run) && (node.handled || this.isSelective || isActedOn()))
      return false;
    return run.status === 'interrupted' || (run.status === 'failed' && (!isFixed || isFatal(node, run)));
  }

  /** Whether a node that was skipped has a way to it, so that only a halt kept it from running. */
  private isReached({ after }: PlanNode): boolean {
    const isLeading = (edge: PlanNode['after'][number]): boolean => {
      const from = this.graph[edge.from];
      const run = this.repair.reused[from.name];
      return run !== undefined && leads(edge, from, run);
    };
    return after.every(({ orderOnly }) => orderOnly) || after.some(isLeading);
  }

  private reuse({ run, node: old }: PastNode, node: PlanNode): void {
    // The retry finds out for itself whether a write is still to be held back.
    if (run.status === 'skipped' && (!run.leads || run.heldBack)) return;
    this.check(obstacleToKeeping(this.past, this.next, old, node));
    this.repair.reused[node.name] = run;
  }

  private redo(was: PastNode, node: PlanNode, isStale: boolean): void {
    const { repair: earlier } = this.past.manifest;
    const { name } = node;
    const { status, inserted = earlier?.inserted?.[name] } = was.run;
    if (inserted) (this.repair.inserted ??= {})[name] = inserted;
    const step = this.past.steps[name];
    // What follows a repair reads the world as it is now, and tells of it anew. A commit knows by itself what is new.
    const hasNews =
      node.callKind === 'read'
        ? !this.isBehindWrite(node)
        : node.reports?.some((loop) => this.isRepaired(loop));
    const isFresh = !node.repeat || (node.repeat === 'auto' && hasNews);
    const isAnswered = step?.state !== 'sent' && step?.state !== 'unknown';
    if (
      this.batchOf(node)
        ? status === 'completed' || isAnswered
        : isStale && isFresh && (isAnswered || !node.repeat) && !(node as StepNode).quick
    )
      delete this.past.steps[name];
    else if (isStale && node.reportsIfFailed && node.repeat === 'auto' && step?.state === 'done')
      step.isStale = true;
    if (was.node.kind === 'transaction') this.check(obstacleToRerun(was, this.registry));
    if (!was.loop) return;
    const { hasSuccess, hasRepairs, ...prior } = was.loop;
    const redone = [...this.redone].map((position) => this.graph[position]).filter((other) => other !== node);
    const obstacle =
      node.kind === 'loop'
        ? obstacleToGoingOn(this.past, this.next, redone, was.node as LoopNode, node)
        : 'it is no longer a loop';
    if (!obstacle && node.kind === 'loop' && this.isOutdated(node) && !prior.trail.source?.replaced)
      (this.repair.outdated ??= []).push(name);
    else if (!obstacle) this.repair.loops[node.name] = prior;
    // Without side effects, nobody can tell that a loop runs afresh over what an earlier one now gives.
    else if (hasSuccess && (was.node.callsOut || !isStale))
      this.refuse(`the items of "${node.name}" that succeeded cannot be reused, since ${obstacle}.`);
  }

  private batchOf({ type }: PlanNode): ConsumerDefinition['batch'] | undefined {
    return (this.registry.get(type) as Partial<ConsumerDefinition> | undefined)?.batch;
  }

  /** A retry replaces a file at its first commit, so whatever else wrote to that file must write again. */
  private keepFilesWhole(): void {
    const writers = (nodes: Graph): PlanNode[] =>
      [...allNodes(nodes)].filter((node) => this.batchOf(node)?.replaces);
    const pathOf = (node: PlanNode): string =>
      JSON.stringify([node.type, this.next.sources[node.name].config[this.batchOf(node)!.replaces!]]);
    const reused = this.graph.filter(({ name }) => this.repair.reused[name]?.output);
    for (const writer of writers([...this.redone].map((position) => this.graph[position]))) {
      for (const other of writers(reused).filter((node) => pathOf(node) === pathOf(writer))) {
        if (!reused.includes(other)) {
          this.refuse(
            `"${writer.name}" would replace the file that "${other.name}" began, and "${other.name}" does not run again.`,
          );
        }
        delete this.repair.reused[other.name];
        delete this.past.steps[other.name];
      }
    }
  }
}

function isShort({ items }: NodeRun): boolean {
  return items !== undefined && items.succeeded + items.failed + (items.skipped ?? 0) < items.total;
}
