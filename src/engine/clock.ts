/** Time, as a workflow or an activity has it. */
export interface Clock {
  now(): number;
  random(): number;
  /** Resolves once `holds` is true, or when the timeout has passed. */
  until(holds: () => boolean, timeoutMs?: number): Promise<void>;
  /** Says that something which an `until` may be waiting for has changed. */
  notify(): void;
}
