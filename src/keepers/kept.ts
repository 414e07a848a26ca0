/**
 * The state of one thing that outlives runs. A workflow of its own holds it, and hands it requests one at a
 * time. Histories are replayed through it, so it must be pure, and must never throw.
 */
export interface Kept {
  /** A request whose answer was lost is sent again, so each must be safe to repeat. */
  apply(request: never, now: number): unknown;
  /** Changes nothing, and so adds nothing to the history. */
  answer?(question: never): unknown;
  /** What its constructor takes to go on from here. */
  checkpoint(): { version: number };
}
