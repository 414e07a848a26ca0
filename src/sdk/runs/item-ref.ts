import { createHash } from 'node:crypto';

function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 8);
}

/** How the `itemRef` of each of a run's items begins. With a letter, so that no spreadsheet takes it for a number. */
export function refPrefix(runId: string): string {
  return `r${digest(runId)}-`;
}

/** Names one item of one run, by Temporal's id of that run. */
export function itemRef(runId: string, loop: string, place: string): string {
  return refPrefix(runId) + digest(`${loop}:${place}`);
}
