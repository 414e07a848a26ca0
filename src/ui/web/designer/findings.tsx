import type { ReactNode } from 'react';
import type { DiagramNode, Finding } from '../../api';

const MOST_LISTED = 50;
const TITLES: Record<Finding['code'], string> = {
  INVALID: 'Needs attention',
  BAD_EXPRESSION: 'Bad expression',
  UNPAIRED_LOOP: 'No End',
  NESTING_TOO_DEEP: 'Nested too deep',
  BLOCKING_NODE_IN_LOOP: 'Blocks the loop',
  ORPHAN_IN_LOOP: 'No path to the End',
};

/** A few words that fit on a tile. */
export function titleOf({ code }: Finding, { kind }: DiagramNode): string {
  return code === 'UNPAIRED_LOOP' && kind !== 'loop' ? 'No For-Each' : TITLES[code];
}

/** The status whose colour the worst of them gets. */
export function toneOf(findings: Finding[]): string | undefined {
  if (!findings.length) return undefined;
  return findings.every(({ severity }) => severity === 'warning') ? 'completed_with_errors' : 'failed';
}

interface FindingListProps {
  findings: Finding[];
  showPlace?: boolean;
  onSelect?(node: string): void;
}

export function FindingList({ findings, showPlace, onSelect }: FindingListProps): ReactNode {
  if (!findings.length) return null;
  return (
    <ul className="findings" aria-label="Findings">
      {findings.slice(0, MOST_LISTED).map((finding, at) => {
        const { node, line, message } = finding;
        const place = [node, line && `line ${line}`].filter(Boolean).join(', ');
        return (
          <li key={at} className={`callout ${toneOf([finding])}`}>
            {showPlace && node && onSelect ? (
              <button className="link" onClick={() => onSelect(node)}>
                {place}
              </button>
            ) : (
              showPlace && <strong>{place}</strong>
            )}
            <div>{message}</div>
          </li>
        );
      })}
      {findings.length > MOST_LISTED && <li className="note">And {findings.length - MOST_LISTED} more.</li>}
    </ul>
  );
}
