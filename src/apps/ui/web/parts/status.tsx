import type { ReactNode } from 'react';
import type { ItemCounts, ItemLine, RunSummary } from '../../api';
import { formatCount } from '../format';

/** Each has a sign of its own, so that colour is never the only difference. */
export const STATUSES = {
  pending: { label: 'Pending', sign: '○' },
  running: { label: 'Running', sign: '●' },
  paused: { label: 'Paused', sign: '‖' },
  stopping: { label: 'Stopping', sign: '■' },
  waiting: { label: 'Waiting for approval', sign: '?' },
  stranded: { label: 'Nothing runs it', sign: '?' },
  unknown: { label: 'Unknown', sign: '?' },
  interrupted: { label: 'Interrupted', sign: '■' },
  completed: { label: 'Completed', sign: '✓' },
  completed_with_errors: { label: 'Completed with errors', sign: '!' },
  failed_inside: { label: 'Failures inside', sign: '!' },
  failed: { label: 'Failed', sign: '✕' },
  cancelled: { label: 'Stopped', sign: '■' },
  skipped: { label: 'Skipped', sign: '–' },
};

export type Status = keyof typeof STATUSES;

/** What a run is doing. "Running" is only for one that really goes on. */
export function statusOf(
  run: Pick<RunSummary, 'status' | 'paused' | 'stopping' | 'waitingFor' | 'noWorker'>,
): Status {
  if (run.status !== 'running') return run.status;
  // An approval needs no worker.
  if (run.waitingFor && !run.stopping) return 'waiting';
  if (run.noWorker) return 'stranded';
  if (run.stopping) return 'stopping';
  return run.paused ? 'paused' : 'running';
}

export function itemStatusOf({ status, failedInside }: Pick<ItemLine, 'status' | 'failedInside'>): Status {
  return status === 'completed' && failedInside ? 'failed_inside' : status;
}

export function StatusSign({ status }: { status: Status }): ReactNode {
  const { label, sign } = STATUSES[status];
  return (
    <span className={`sign ${status}`} role="img" aria-label={label} title={label}>
      {sign}
    </span>
  );
}

export function StatusBadge({ status }: { status: Status }): ReactNode {
  return <span className={`badge ${status}`}>{STATUSES[status].label}</span>;
}

export interface Counts extends ItemCounts {
  /** Something failed inside items that count as succeeded, such as the items of an inner loop. */
  hasErrorsInside?: boolean;
}

export function endedOf({ succeeded, failed, skipped = 0 }: ItemCounts): number {
  return succeeded + failed + skipped;
}

const CHANGES = ['added', 'changed', 'unchanged', 'removed'] as const;

/** Undefined for a loop that does not remember. */
export function changesOf(counts: ItemCounts): string | undefined {
  if (!CHANGES.some((change) => counts[change])) return undefined;
  return CHANGES.map((change) => `${formatCount(counts[change] ?? 0)} ${change}`).join(' · ');
}

/** What was out of the ordinary about an item or a step. */
export function marksOf(
  { settled, resent, reused, afterStop }: Partial<ItemLine>,
  isCorrected = false,
): string {
  return Object.entries({ corrected: isCorrected, settled, resent, reused, 'past the stop': afterStop })
    .flatMap(([mark, applies]) => (applies ? mark : []))
    .join(', ');
}

export function Meter(counts: Counts): ReactNode {
  const { total, failed, hasErrorsInside } = counts;
  const share = (count: number): string => `${total ? (100 * count) / total : 0}%`;
  return (
    <span
      className="meter"
      role="progressbar"
      aria-label="Progress"
      aria-valuemax={total}
      aria-valuenow={endedOf(counts)}
    >
      <span
        className={hasErrorsInside ? 'completed_with_errors' : 'completed'}
        style={{ width: share(endedOf(counts) - failed) }}
      />
      {failed > 0 && <span className="failed" style={{ width: share(failed) }} />}
    </span>
  );
}

export function CountsText(counts: Counts): ReactNode {
  const { total, failed, skipped, interrupted, afterStop, hasErrorsInside } = counts;
  return (
    <span className="counts">
      {formatCount(endedOf(counts))} of {formatCount(total)}
      {failed > 0 && <span className="bad"> · {formatCount(failed)} failed</span>}
      {skipped && <span className="muted"> · {formatCount(skipped)} skipped</span>}
      {interrupted && <span className="warn"> · {formatCount(interrupted)} interrupted</span>}
      {afterStop && <span className="warn"> · {formatCount(afterStop)} ran past the stop</span>}
      {hasErrorsInside && <span className="warn"> · failures inside</span>}
    </span>
  );
}
