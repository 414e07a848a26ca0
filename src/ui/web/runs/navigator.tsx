import { useState, type ReactNode, type SubmitEvent } from 'react';
import { LIMITS } from '../../../values/limits';
import { formatCount } from '../format';

/** An index past the end of any loop. */
export const PAST_THE_END = LIMITS.loopItems;

export interface Scope {
  /** How many loops the node is in. */
  depth: number;
  /** The items of the outermost. Not known for a loop in a transaction. */
  total?: number;
}

/** Iterations are counted from 1, and indexes from 0. */
export function numberOf(path: number[]): string {
  return path.map((index) => formatCount(index + 1)).join(' › ');
}

interface NavigatorProps extends Scope {
  path: number[];
  hasEarlier: boolean;
  hasLater: boolean;
  onStep(by: 1 | -1): void;
  onJump(path: number[]): void;
}

export function Navigator({
  path,
  depth,
  total,
  hasEarlier,
  hasLater,
  onStep,
  onJump,
}: NavigatorProps): ReactNode {
  const [typed, setTyped] = useState('');
  function jump(event: SubmitEvent): void {
    event.preventDefault();
    const numbers = typed.replaceAll(',', '').match(/\d+/g) ?? [];
    if (numbers.length)
      onJump(numbers.slice(0, depth).map((number) => Math.min(Math.max(+number - 1, 0), PAST_THE_END)));
    setTyped('');
  }
  // A button that became disabled under the keyboard's focus would lose it.
  const button = (label: string, sign: string, isEnabled: boolean, act: () => void): ReactNode => (
    <button
      type="button"
      aria-label={label}
      title={label}
      aria-disabled={!isEnabled}
      onClick={() => isEnabled && act()}
    >
      {sign}
    </button>
  );

  return (
    <form className="navigator" onSubmit={jump}>
      <h3>
        Iteration {numberOf(path)}
        {depth === 1 && total !== undefined && <span className="muted"> of {formatCount(total)}</span>}
      </h3>
      {button('First', '«', hasEarlier, () => onJump([0]))}
      {button('Previous', '‹', hasEarlier, () => onStep(-1))}
      <input
        aria-label="Go to iteration"
        placeholder={depth === 1 ? 'Go to iteration…' : 'Go to, such as 2.1'}
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      {button('Next', '›', hasLater, () => onStep(1))}
      {button('Last', '»', hasLater, () => onJump([PAST_THE_END]))}
    </form>
  );
}
