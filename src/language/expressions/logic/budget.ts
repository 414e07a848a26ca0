import { FanfoldError } from '../../../platform/values/errors';
import { LIMITS } from '../../../platform/values/limits';
import type { Json } from '../../../platform/values/value';

/** A step is about the work of one operator call. This is enough for a rule of a dozen over a million rows. */
const MAX_STEPS = 20_000_000;
export const STEPS_PER_ELEMENT = 1 / 4;
const STEPS_PER_CHARACTER = 1 / 16;

export function checkDepth(depth: number, what: string): void {
  if (depth > LIMITS.valueDepth) {
    throw new FanfoldError('LIMIT', `${what} is nested deeper than the limit of ${LIMITS.valueDepth} levels`);
  }
}

export function checkLength(length: number): void {
  if (length > LIMITS.valueBytes) {
    throw new FanfoldError(
      'LIMIT',
      `A JSONLogic rule built a string or an array longer than the limit of ${LIMITS.valueBytes}`,
    );
  }
}

/** What one evaluation may still do. It counts work rather than time, so a rule fails alike on any machine. */
export class Budget {
  private left = MAX_STEPS;

  spend(steps: number): void {
    this.left -= steps;
    if (this.left < 0) {
      throw new FanfoldError('LIMIT', `A JSONLogic rule took more than the limit of ${MAX_STEPS} steps`);
    }
  }

  /** Pays for one pass over a string or an array. */
  scan(value: Json | undefined): void {
    if (typeof value === 'string') this.spend(value.length * STEPS_PER_CHARACTER);
    else if (Array.isArray(value)) this.spend(value.length * STEPS_PER_ELEMENT);
  }

  /** Pays for a pass over all of a value. With shared parts, a value that was cheap to build can be vast. */
  walk(value: Json, depth = 0): void {
    if (typeof value !== 'object' || value === null) return this.scan(value);
    checkDepth(depth + 1, 'A value in a JSONLogic rule');
    const members = Array.isArray(value) ? value : Object.values(value);
    this.spend(1 + members.length * STEPS_PER_ELEMENT);
    for (const member of members) this.walk(member, depth + 1);
  }
}
