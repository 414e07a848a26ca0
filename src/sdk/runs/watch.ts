import { setTimeout as sleep } from 'node:timers/promises';
import { FIRST_SAMPLES } from '../../engine/loop/live';
import type { Sample } from '../../engine/loop/loop-record';
import { allNodes, type LoopNode } from '../../engine/plan';
import { isSettled, type LoopView } from './history/loop-history';
import type { RunRecord } from './history/record';
import { itemCountsOf } from './report';
import { shown } from './shown';
import type { Frame, Iteration, WatchOptions } from './frames';

const FRAME_EVERY_MS = 100;

/** Samples a run's loops until it ends. Workers do nothing for it: it reads what they record anyway. */
export async function* watchRun(
  record: RunRecord,
  { loops, once, signal }: WatchOptions,
): AsyncIterable<Frame> {
  const { history } = record;
  const samplers = new Map<string, LoopSampler>();
  while (!signal?.aborted) {
    const { compiled, recorded, ended, endedAt } = await history.update();
    // Another reader of the same history may bring it further while this round is under way.
    const endedLoops = new Set(ended.keys());
    for (const loop of compiled?.outline.graph.filter((node) => node.kind === 'loop') ?? []) {
      if (!samplers.has(loop.name)) samplers.set(loop.name, new LoopSampler(record, loop));
      for await (const frame of samplers
        .get(loop.name)!
        .sample(endedAt !== undefined || endedLoops.has(loop.name))) {
        if (loops || frame.type !== 'loop') yield frame;
      }
    }
    if (endedAt) return yield { type: 'end', status: recorded?.report.status ?? 'failed' };
    if (once) return;
    await sleep(FRAME_EVERY_MS);
  }
}

/** Turns the views of one outermost loop into frames, each thing once. */
class LoopSampler {
  /** By node: the paths of the iterations that were sent in full. */
  private readonly sent = new Map<string, Set<string>>();
  /** By node: the count in its latest frame. */
  private readonly counted = new Map<string, number>();
  private isDone = false;
  private wasPaused = false;
  private waitedUntil?: string;

  constructor(
    private readonly record: RunRecord,
    private readonly loop: LoopNode,
  ) {}

  async *sample(ended: boolean): AsyncIterable<Frame> {
    const view = this.isDone ? undefined : await this.record.viewOf(this.loop);
    this.isDone = ended;
    if (!view) return;
    for (const { name } of allNodes(this.loop.body)) yield* this.nodeFrames(name, view, ended);
    const counts = itemCountsOf(view);
    const { paused } = this.record.history;
    const waiting = ended ? undefined : view.waiting;
    if (
      this.hasGrown(this.loop.name, counts.succeeded + counts.failed + (counts.skipped ?? 0)) ||
      ended ||
      paused !== this.wasPaused ||
      waiting?.until !== this.waitedUntil
    ) {
      this.wasPaused = paused;
      this.waitedUntil = waiting?.until;
      yield { type: 'loop', node: this.loop.name, ...counts, paused, ...(waiting && { waiting }), ended };
    }
  }

  private async *nodeFrames(node: string, view: LoopView, ended: boolean): AsyncIterable<Frame> {
    const { first, last } = view.live.samples[node] ?? {};
    if (!first) return;
    for (const sample of first) {
      const { path } = sample;
      // Items finish in any order, so one that is among the lowest so far may not stay there.
      const isCertain =
        ended || isSettled(view, node, path) || (path.length === 1 && path[0] < FIRST_SAMPLES);
      if (isCertain) yield* this.inFull(node, sample);
    }

    const [completed, failed] = view.live.counts[node];
    if (completed + failed > FIRST_SAMPLES && this.hasGrown(node, completed + failed)) {
      const total = last.path.length === 1 ? view.total : null;
      const started = Math.min(completed + failed + view.inFlight, total ?? Infinity);
      yield {
        type: 'progress',
        node,
        started,
        completed,
        failed,
        total,
        latest: await this.iteration(node, last),
      };
    }
    if (ended) yield* this.inFull(node, last);
  }

  private async *inFull(node: string, sample: Sample): AsyncIterable<Frame> {
    const sent = this.sent.get(node) ?? new Set();
    if (sent.has(sample.path.join())) return;
    this.sent.set(node, sent.add(sample.path.join()));
    yield { type: 'iteration', node, ...(await this.iteration(node, sample)) };
  }

  private hasGrown(node: string, count: number): boolean {
    if (count <= (this.counted.get(node) ?? -1)) return false;
    this.counted.set(node, count);
    return true;
  }

  private async iteration(node: string, { path, status, output, error }: Sample): Promise<Iteration> {
    return {
      index: path.at(-1)!,
      ...(path.length > 1 && { path }),
      status: status as Iteration['status'],
      output: await shown(this.record.store, output, { run: this.record.id, node }),
      ...(error !== undefined && { error }),
    };
  }
}
