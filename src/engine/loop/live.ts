import type { Live, Sample } from './loop-record';
import type { Graph } from '../plan';
import type { NodeRun, Outcome } from '../run';

export const FIRST_SAMPLES = 5;
/** Among a loop's counts, those of its own items. No node can have this name. */
export const OWN_ITEMS = '_loop';
/** Likewise, those of its items that were skipped. */
export const SKIPPED_ITEMS = '$fanfold_skipped';

export function comparePaths(a: number[], b: number[]): number {
  for (let at = 0; at < a.length && at < b.length; at++) if (a[at] !== b[at]) return a[at] - b[at];
  return a.length - b.length;
}

/** Takes in a finished item. */
export function observe(live: Live, body: Graph, { index, runs, error, skipped }: Outcome): void {
  (live.counts[skipped === undefined ? OWN_ITEMS : SKIPPED_ITEMS] ??= [0, 0])[error ? 1 : 0]++;
  observeRuns(live, body, runs, [index]);
}

function observeRuns(live: Live, graph: Graph, runs: NodeRun[], path: number[]): void {
  for (let position = 0; position < graph.length; position++) {
    const { status, output, error, trail, body } = runs[position];
    if (status === 'skipped') continue;
    const node = graph[position];
    const { name } = node;
    (live.counts[name] ??= [0, 0])[status === 'failed' ? 1 : 0]++;
    addSample(live, name, { path, status, output: output?.result ?? null, error: error?.message });
    if (trail?.live) absorb(live, trail.live, path);
    if (body && node.kind === 'transaction') observeRuns(live, node.body, body, path);
  }
}

/** Takes in an inner loop of the item at `path`, or with an empty path, another lane of the same loop. */
export function absorb(live: Live, inner: Live, path: number[]): void {
  for (const [name, [completed, failed]] of Object.entries(inner.counts)) {
    if (path.length && (name === OWN_ITEMS || name === SKIPPED_ITEMS)) continue;
    const counts = (live.counts[name] ??= [0, 0]);
    counts[0] += completed;
    counts[1] += failed;
  }
  for (const [name, { first, last }] of Object.entries(inner.samples)) {
    for (const sample of [...first, last])
      addSample(live, name, { ...sample, path: [...path, ...sample.path] });
  }
}

function addSample(live: Live, name: string, sample: Sample): void {
  const samples = (live.samples[name] ??= { first: [], last: sample });
  const { first } = samples;
  if (comparePaths(sample.path, samples.last.path) > 0) samples.last = sample;
  if (first.length === FIRST_SAMPLES && comparePaths(sample.path, first[FIRST_SAMPLES - 1].path) >= 0) return;
  if (first.some(({ path }) => comparePaths(path, sample.path) === 0)) return;
  samples.first = [...first, sample].sort((a, b) => comparePaths(a.path, b.path)).slice(0, FIRST_SAMPLES);
}
