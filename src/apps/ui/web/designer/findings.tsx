import type { ReactNode } from 'react';
import type { DesignFinding, DiagramNode, Finding } from '../../api';

const MOST_LISTED = 50;
const TITLES: Record<string, string> = {
  BAD_EXPRESSION: 'Bad expression',
  UNPAIRED_LOOP: 'No End',
  NESTING_TOO_DEEP: 'Nested too deep',
  BLOCKING_NODE_IN_LOOP: 'Blocks the loop',
  ORPHAN_IN_LOOP: 'No path to the End',
};

/** A few words that fit on a tile. */
export function titleOf({ code }: Finding, { kind }: DiagramNode): string {
  return code === 'UNPAIRED_LOOP' && kind !== 'loop' ? 'No For-Each' : (TITLES[code] ?? 'Needs attention');
}

/** The status whose colour the worst of them gets. */
export function toneOf(findings: Finding[]): string | undefined {
  if (!findings.length) return undefined;
  return findings.every(({ severity }) => severity === 'warning') ? 'completed_with_errors' : 'failed';
}

interface FindingListProps {
  findings: DesignFinding[];
  /** Without it, the findings are all about one node and do not name it. */
  onSelect?(tile: string): void;
  /** Shows its place under Source, where anything can be mended. */
  onShow(finding: Finding): void;
}

export function FindingList({ findings, onSelect, onShow }: FindingListProps): ReactNode {
  if (!findings.length) return null;
  return (
    <ul className="findings" aria-label="Findings">
      {findings.slice(0, MOST_LISTED).map((finding, at) => {
        const { node, tile, line, message } = finding;
        return (
          <li key={at} className={`callout ${toneOf([finding])}`}>
            {tile !== undefined && onSelect && (
              <>
                <button className="link" onClick={() => onSelect(tile)}>
                  {node ?? 'No name'}
                </button>
                {': '}
              </>
            )}
            <span>{message}</span>{' '}
            <button className="link" title="Show it under Source" onClick={() => onShow(finding)}>
              Line {line}
            </button>
          </li>
        );
      })}
      {findings.length > MOST_LISTED && <li className="note">And {findings.length - MOST_LISTED} more.</li>}
    </ul>
  );
}
