import type { ReactNode } from 'react';
import { formatCount } from '../format';

/** Each has a sign of its own, so that colour is never the only difference. */
export const STATUSES = {
  pending: { label: 'Pending', sign: '○' },
  running: { label: 'Running', sign: '●' },
  paused: { label: 'Paused', sign: '‖' },
  completed: { label: 'Completed', sign: '✓' },
  completed_with_errors: { label: 'Completed with errors', sign: '!' },
  failed: { label: 'Failed', sign: '✕' },
  cancelled: { label: 'Stopped', sign: '■' },
  skipped: { label: 'Skipped', sign: '–' },
};

export type Status = keyof typeof STATUSES;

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

export interface Counts {
  total: number;
  succeeded: number;
  failed: number;
}

export function Meter({ total, succeeded, failed }: Counts): ReactNode {
  const share = (count: number): string => `${total ? (100 * count) / total : 0}%`;
  return (
    <span
      className="meter"
      role="progressbar"
      aria-label="Items"
      aria-valuemax={total}
      aria-valuenow={succeeded + failed}
    >
      <span className="completed" style={{ width: share(succeeded) }} />
      {failed > 0 && <span className="failed" style={{ width: share(failed) }} />}
    </span>
  );
}

export function CountsText({ total, succeeded, failed }: Counts): ReactNode {
  return (
    <span className="counts">
      {formatCount(succeeded + failed)} of {formatCount(total)}
      {failed > 0 && <span className="bad"> · {formatCount(failed)} failed</span>}
    </span>
  );
}
