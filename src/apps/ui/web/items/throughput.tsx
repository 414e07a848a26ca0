import { useEffect, useState, type ReactNode } from 'react';
import type { ItemCounts } from '../../api';
import { formatCount, formatDuration } from '../format';
import { endedOf } from '../parts/status';
import type { RunModel } from '../monitor/run-model';

const SAMPLE_MS = 1000;
const SHOWN = 60;
/** The figures are taken over this many samples, since items are recorded in bursts. */
const AVERAGED = 10;
const HEIGHT = 30;
const BAR = 3;

interface Sample {
  at: number;
  ended: number;
  failed: number;
}

function rateOf(from: Sample, to: Sample, count: 'ended' | 'failed'): number {
  return (1000 * Math.max(0, to[count] - from[count])) / (to.at - from.at);
}

/** Items a second over the last minute that this page has seen, and the time left at that pace. */
export function Throughput({ run, items }: { run: RunModel; items: ItemCounts }): ReactNode {
  const { heardAt, status } = run.controls;
  const [samples, setSamples] = useState<Sample[]>([]);
  useEffect(() => {
    const sample = { at: heardAt, ended: endedOf(items), failed: items.failed };
    setSamples((old) => (heardAt - (old.at(-1)?.at ?? 0) < SAMPLE_MS ? old : [...old.slice(-SHOWN), sample]));
  }, [heardAt]);
  if (samples.length < 2) return null;

  const bars = samples
    .slice(1)
    .map((to, at) => [rateOf(samples[at], to, 'ended'), rateOf(samples[at], to, 'failed')]);
  const highest = Math.max(...bars.map(([ended]) => ended)) || 1;
  const rate = rateOf(samples.slice(-AVERAGED)[0], samples.at(-1)!, 'ended');
  const left = items.total - endedOf(items);
  const bar = (value: number, at: number, className: string): ReactNode => {
    const height = value && Math.max(2, (HEIGHT * value) / highest);
    const x = (SHOWN - bars.length + at) * BAR;
    return (
      <rect key={`${className} ${at}`} {...{ className, x, height }} y={HEIGHT - height} width={BAR - 1} />
    );
  };
  return (
    <div className="throughput" role="group" aria-label="Pace">
      <span className="muted nowrap">
        {rate < 10 ? rate.toFixed(1) : formatCount(Math.round(rate))} items/s
        {status === 'running' && rate > 0 && ` · about ${formatDuration((1000 * left) / rate)} left`}
      </span>
      <svg role="img" aria-label="Items and failures each second" width={SHOWN * BAR} height={HEIGHT}>
        {bars.flatMap(([ended, failed], at) => [bar(ended, at, 'running'), bar(failed, at, 'failed')])}
      </svg>
    </div>
  );
}
