/** A call of a user's own activity or workflow, with its templates evaluated. */
export interface ForeignCall {
  name: string;
  taskQueue: string;
  idempotencyKey: string;
  numbers?: string;
  /** Each as JSON. It is passed on as it is, so that a long number keeps its digits. */
  args: string[];
}

// A line for each argument, since JSON within JSON could take twice the room.

export function writeCall({ args, ...target }: ForeignCall): string {
  return [JSON.stringify(target), ...args].join('\n');
}

export function readCall(text: string): ForeignCall {
  const [target, ...args] = text.split('\n');
  return { ...(JSON.parse(target) as Omit<ForeignCall, 'args'>), args };
}
