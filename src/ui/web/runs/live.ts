import { useEffect, useState } from 'react';
import { comparePaths } from '../../../engine/live';
import type { Frame, Iteration } from '../../api';
import type { Counts } from '../parts/status';
import { urlOf } from '../requests';

/** A tab may stay open for days. Past this many, every other capture is let go. */
const MOST_CAPTURES = 1000;
const KEPT_FIRST = 5;
const PAINT_EVERY_MS = 100;

export type Capture = Iteration & { path: number[] };

export interface NodeActivity {
  count: number;
  failed: number;
  /** In order of their paths. */
  captures: Capture[];
}

/** What the frames have said so far, by node name. */
export interface Live {
  nodes: Map<string, NodeActivity>;
  loops: Map<string, Counts>;
  hasEnded: boolean;
}

const NOTHING_YET: Live = { nodes: new Map(), loops: new Map(), hasEnded: false };

/** A frame that comes twice, as it does after a reconnection, changes nothing. */
function withFrame(live: Live, frame: Frame): Live {
  if (frame.type === 'end') return { ...live, hasEnded: true };
  if (frame.type === 'loop') return { ...live, loops: new Map(live.loops).set(frame.node, frame) };

  const old = live.nodes.get(frame.node) ?? { count: 0, failed: 0, captures: [] };
  const captures = withCapture(old.captures, frame.type === 'progress' ? frame.latest : frame);
  const counts =
    frame.type === 'progress'
      ? { count: frame.completed + frame.failed, failed: frame.failed }
      : { count: Math.max(old.count, captures.length), failed: old.failed };
  return { ...live, nodes: new Map(live.nodes).set(frame.node, { ...counts, captures }) };
}

function withCapture(captures: Capture[], iteration: Iteration): Capture[] {
  const capture = { ...iteration, path: iteration.path ?? [iteration.index] };
  const others = captures.filter(({ path }) => comparePaths(path, capture.path) !== 0);
  const all = [...others, capture].sort((a, b) => comparePaths(a.path, b.path));
  if (all.length <= MOST_CAPTURES) return all;
  return all.filter((_, at) => at < KEPT_FIRST || (all.length - at) % 2 === 1);
}

/** The capture that is closest to a path, by the outermost index at which they differ. */
export function nearest(captures: Capture[], wanted: number[]): Capture {
  const distance = ({ path }: Capture): number[] =>
    wanted.map((index, depth) => Math.abs(index - (path[depth] ?? 0)));
  return captures.reduce((best, each) => (comparePaths(distance(each), distance(best)) < 0 ? each : best));
}

export function useLive(id: string): Live {
  const [live, setLive] = useState(NOTHING_YET);
  useEffect(() => {
    let latest = NOTHING_YET;
    const frames = new EventSource(urlOf('run/frames', { id }));
    frames.onmessage = ({ data }: MessageEvent<string>) => {
      latest = withFrame(latest, JSON.parse(data) as Frame);
      if (latest.hasEnded) frames.close();
    };
    const painter = setInterval(() => setLive(latest), PAINT_EVERY_MS);
    return () => {
      clearInterval(painter);
      frames.close();
    };
  }, [id]);
  return live;
}
