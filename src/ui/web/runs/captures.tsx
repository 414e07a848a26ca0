import { useState, type ReactNode } from 'react';
import { formatCount, plural } from '../format';
import { StatusBadge } from '../parts/status';
import { ErrorText, Facts, Value } from '../parts/value';
import { nearest, type Capture } from './live';
import { Navigator, PAST_THE_END, type Scope } from './navigator';

interface CapturesProps extends Scope {
  captures: Capture[];
  /** How often the node has run. */
  count: number;
  /** The user has picked one, and would not want it taken away when the run ends. */
  onUse(): void;
}

/** Pages through the iterations that the live frames brought. It follows the latest until the user picks one. */
export function Captures({ captures, count, onUse, ...scope }: CapturesProps): ReactNode {
  const [picked, setPicked] = useState<number[]>();
  if (!captures.length) return <p className="note">No iteration has finished yet.</p>;
  const shown = picked ? nearest(captures, picked) : captures.at(-1)!;
  const at = captures.indexOf(shown);
  function pick({ path }: Capture, isLatest = false): void {
    setPicked(isLatest ? undefined : path);
    onUse();
  }

  return (
    <>
      <Navigator
        {...scope}
        path={shown.path}
        hasEarlier={at > 0}
        hasLater={at < captures.length - 1}
        onStep={(by) => pick(captures[at + by])}
        onJump={(path) => pick(nearest(captures, path), path[0] === PAST_THE_END)}
      />
      {captures.length < count && (
        <p className="note">
          Live view keeps {formatCount(captures.length)} of {plural(count, 'iteration')}. A number jumps to
          the nearest.
        </p>
      )}
      <Facts of={{ Result: <StatusBadge status={shown.status} />, Index: shown.path.join(', ') }} />
      <ErrorText error={shown.error} />
      {shown.error === undefined && <Value label="Output" value={shown.output} />}
    </>
  );
}
