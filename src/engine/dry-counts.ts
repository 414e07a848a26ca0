/** What a dry run did with a node, once or over many items. */
export interface DryCounts {
  /** The calls that it held back. For a commit, the rows. */
  held?: number;
  /** The reads that it made, and that succeeded. */
  reads?: number;
  /** How many items ended here, since they could not go on without what was held back. */
  ended?: number;
  /** Why one of those did. */
  reason?: string;
}

/** The order of the sum changes nothing. */
export function addDryCounts(a: DryCounts = {}, b: DryCounts): DryCounts {
  const add = (field: 'held' | 'reads' | 'ended'): DryCounts =>
    (a[field] ?? b[field]) === undefined ? {} : { [field]: (a[field] ?? 0) + (b[field] ?? 0) };
  const [reason] = [a.reason, b.reason].sort();
  return { ...add('held'), ...add('reads'), ...add('ended'), ...(reason && { reason }) };
}
