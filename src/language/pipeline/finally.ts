import { ancestorsOf, placeOf, type Draft } from './draft';
import type { Findings } from './findings';

/** How the run has ended. Only the nodes of `finally` see it. */
export const RUN_VARIABLE = 'run';

export function isInFinally({ path }: Draft): boolean {
  return path[0] === 'finally';
}

export function checkFinally(draft: Draft, findings: Findings): void {
  const { type, kind } = draft;
  if (!type || !isInFinally(draft) || ancestorsOf(draft).some((outer) => outer.kind === 'loop')) return;
  if (kind !== 'loop' && kind !== 'end' && !type.role) return;
  const message = `finally runs once the run is over, and cannot hold a ${type.type} node.`;
  findings.add('INVALID', placeOf(draft, 'type'), message);
}
