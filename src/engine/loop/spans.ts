import type { LoopPolicy } from '../plan';
import { firstEndingAfter } from './ranges';

// Items finish in any order, but a loop stops at the item where a loop of one item at a time would. A span
// sums up consecutive finished items just enough to tell whether that item is among them. So however far the
// others get past a slow one, they take one span between them.

/** Consecutive finished items. One in which all succeeded has no detail. */
export type Span = [from: number, to: number, detail?: Detail];

interface Detail {
  failed: number;
  skipped: number;
  /** One of the failures kept its item from the End. */
  fatal?: true;
  /** The failures at which a share could be exceeded, whatever comes before the span. */
  peaks: Peak[];
}

/** The counts from the start of a span up to and including one of its failures. */
type Peak = [processed: number, failed: number];

const NO_DETAIL: Detail = { failed: 0, skipped: 0, peaks: [] };

export function failedSpan(index: number, isFatal: boolean): Span {
  return [index, index + 1, { failed: 1, skipped: 0, ...(isFatal && { fatal: true }), peaks: [[1, 1]] }];
}

export function skippedSpan(index: number): Span {
  return [index, index + 1, { ...NO_DETAIL, skipped: 1 }];
}

export function canStop({ stopOnFirst, maxErrorCount, errorThresholdPercent }: LoopPolicy): boolean {
  return stopOnFirst || maxErrorCount > 0 || errorThresholdPercent > 0;
}

/** Puts a span among others that it does not overlap, and joins it to its neighbours. */
export function insertSpan(policy: LoopPolicy, spans: Span[], span: Span): void {
  const at = firstEndingAfter(spans, span[0]);
  const [before, after] = [spans[at - 1], spans[at]];
  const [joinsBefore, joinsAfter] = [before?.[1] === span[0], after?.[0] === span[1]];
  let joined = joinsBefore ? join(policy, before, span) : span;
  if (joinsAfter) joined = join(policy, joined, after);
  if (joinsBefore !== joinsAfter) spans[joinsBefore ? at - 1 : at] = joined;
  else if (joinsBefore) spans.splice(at - 1, 2, joined);
  else spans.splice(at, 0, joined);
}

export function mergeSpans(policy: LoopPolicy, first: Span[], ...others: Span[][]): Span[] {
  const spans = [...first];
  for (const span of others.flat()) insertSpan(policy, spans, span);
  return spans;
}

function join(policy: LoopPolicy, [from, middle, first]: Span, [, to, second]: Span): Span {
  if (!second) return first ? [from, to, first] : [from, to];
  const { failed, skipped, fatal, peaks } = first ?? NO_DETAIL;
  const later = second.peaks.map((peak): Peak => [peak[0] + middle - from - skipped, peak[1] + failed]);
  const detail: Detail = {
    failed: failed + second.failed,
    skipped: skipped + second.skipped,
    peaks: highest(policy, [...peaks, ...later]),
  };
  if (fatal ?? second.fatal) detail.fatal = true;
  return [from, to, detail];
}

/** A peak matters only if it is above all later ones, and no earlier one that is sure to count is above it. */
function highest(
  { errorThresholdPercent: percent, errorThresholdMinItems }: LoopPolicy,
  peaks: Peak[],
): Peak[] {
  if (!percent) return [];
  const height = ([processed, failed]: Peak): number => failed * 100 - percent * processed;
  const kept: Peak[] = [];
  for (const peak of peaks) {
    while (kept.length && height(kept.at(-1)!) <= height(peak)) kept.pop();
    kept.push(peak);
  }
  const sure = kept.findIndex(([processed]) => processed >= errorThresholdMinItems);
  return sure < 0 ? kept : kept.slice(0, sure + 1);
}

/** An index at or before which the loop stops even if every unfinished item succeeds, or else Infinity. */
export function stopBound(policy: LoopPolicy, spans: Span[]): number {
  const { stopOnFirst, maxErrorCount, errorThresholdPercent: percent, errorThresholdMinItems } = policy;
  let [finished, failed, skipped] = [0, 0, 0];
  for (const [from, to, detail] of spans) {
    if (detail) {
      // An unfinished item may yet be skipped, so it lowers the share but does not count toward the minimum.
      const exceeds = (peak: Peak): boolean =>
        finished - skipped + peak[0] >= errorThresholdMinItems &&
        (failed + peak[1]) * 100 > percent * (from - skipped + peak[0]);
      const stops = stopOnFirst
        ? detail.fatal
        : (maxErrorCount && failed + detail.failed >= maxErrorCount) ||
          (percent && detail.peaks.some(exceeds));
      if (stops) return to - 1;
      failed += detail.failed;
      skipped += detail.skipped;
    }
    finished += to - from;
  }
  return Infinity;
}
