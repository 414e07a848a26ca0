import type { ReactNode } from 'react';
import type { RunSummary } from '../../api';
import { formatCount, formatTime, plural } from '../format';
import { STATUSES, StatusSign, statusOf } from '../parts/status';
import { hrefOf } from '../route';

/** The parts of a bar from the bottom up, each with the status whose colour it has. */
const PARTS = [
  ['skipped', 'skipped'],
  ['succeeded', 'completed'],
  ['failed', 'failed'],
  ['unfinished', 'interrupted'],
] as const;

function countsOf({ items }: RunSummary): Record<(typeof PARTS)[number][0], number> {
  const { total = 0, succeeded = 0, failed = 0, skipped = 0 } = items ?? {};
  return { skipped, succeeded, failed, unfinished: total - succeeded - failed - skipped };
}

/** A bar of items for each run, which leads to that run. */
export function RunChart({ runs }: { runs: RunSummary[] }): ReactNode {
  const most = Math.max(...runs.map(({ items }) => items?.total ?? 0));
  function barOf(run: RunSummary): ReactNode {
    const counts = countsOf(run);
    const parts = PARTS.filter(([name]) => counts[name] > 0);
    const label = [
      `${run.id}, ${formatTime(run.startedAt)}: ${STATUSES[statusOf(run)].label}`,
      ...parts.map(([name]) => `${formatCount(counts[name])} ${name}`),
    ].join(', ');
    return (
      <a key={run.id} href={hrefOf('runs', run.id)} aria-label={label} title={label}>
        <span className="stacked">
          {parts.map(([name, tone]) => (
            <span key={name} className={tone} style={{ height: `${(100 * counts[name]) / most}%` }} />
          ))}
        </span>
        <StatusSign status={statusOf(run)} />
      </a>
    );
  }
  return (
    <>
      <div className="buttons note">
        <span className="grow">Up to {plural(most, 'item')} in a run</span>
        {PARTS.map(([name, tone]) => (
          <span key={name}>
            <span className={`swatch ${tone}`} /> {name}
          </span>
        ))}
      </div>
      <div className="run-chart">{runs.map(barOf)}</div>
      <div className="buttons note">
        <span className="grow">{formatTime(runs[0].startedAt)}</span>
        {runs.length > 1 && formatTime(runs.at(-1)!.startedAt)}
      </div>
    </>
  );
}
