// A function's steps are known by their names, and those of one name by the order in which they begin. That order may
// differ when the function runs again, so each record also says which step's end it followed.

import { ALREADY_DONE, FanfoldError } from '../../platform/values/errors';
import type { Steps } from '../run';

/** An id is a count and a name. */
export const nameIn = (id: string): string => id.slice(id.indexOf(':') + 1);

/** Finds the record of each step in one attempt at a function. */
export class StepIds {
  /** The step whose end the function has heard of last. */
  previous?: string;
  /** Set once it is certain that a step has been given the record of another. */
  mixUp?: FanfoldError;
  /** The ids that this attempt has given out, and whether the function has heard of each one's end. */
  private readonly taken = new Map<string, boolean>();
  private readonly counts = new Map<string, number>();
  /** The places, each a step and the name of the next, whose finished step has been replayed in another. */
  private readonly vacated = new Set<string>();

  constructor(private readonly records: Steps) {}

  take(name: string): string {
    let count = this.counts.get(name) ?? 1;
    while (this.taken.has(`${count}:${name}`)) this.counts.set(name, ++count);
    while (this.taken.has(`${count}:${name}`) || this.isAwaited(`${count}:${name}`)) count++;
    const id = `${count}:${name}`;
    this.taken.set(id, false);

    const record = (this.records[id] ??= {});
    if (record.state) {
      if (this.followsOtherRound(id)) this.vacated.add(`${record.after} ${name}`);
    } else {
      record.after = this.previous;
      if (this.vacated.has(`${this.previous} ${name}`)) this.mixUp ??= mixUpOf(name);
    }
    return id;
  }

  noteEnd(id: string): void {
    this.taken.set((this.previous = id), true);
  }

  /** Its record is that of a step which runs beside this one, and has yet to come to it. */
  private isAwaited(id: string): boolean {
    return this.followsOtherRound(id) && this.taken.get(this.records[id].after!) === false;
  }

  private followsOtherRound(id: string): boolean {
    const [after, previous] = [this.records[id]?.after, this.previous];
    if (!after || !previous || after === previous) return false;
    return nameIn(after) === nameIn(previous) && nameIn(after) !== nameIn(id);
  }
}

function mixUpOf(name: string): FanfoldError {
  return new FanfoldError(
    ALREADY_DONE,
    `the steps named "${name}" come in another order than before, so it is not known which have succeeded. Give each a name of its own`,
  );
}
