import type { Json } from '../../../platform/values/value';
import type { Budget } from './budget';

export interface LogicOptions {
  /** Gives the value of `{"secret": name}`, or throws if there is none. */
  secret?(name: string): string;
  /** What `now` gives, in ms since 1970. By default the clock's time. */
  now?(): number;
}

/** What json-logic-js is given as its data: the current value, and the way out to the enclosing ones. */
export class Scope {
  constructor(
    readonly value: Json,
    readonly budget: Budget,
    readonly options: LogicOptions,
    readonly outer?: Scope,
    readonly index?: number,
    readonly key?: string,
  ) {}

  enter(value: Json, index?: number, key?: string): Scope {
    return new Scope(value, this.budget, this.options, this, index, key);
  }

  /** Where `{"val": [[level], …]}` starts: the root if the level reaches the depth, else `level - 1` scopes out. */
  at(level: number): Json {
    const values = [this.value];
    for (let scope = this.outer; scope; scope = scope.outer) values.push(scope.value);
    const depth = values.length - 1;
    return values[level >= depth ? depth : Math.max(level - 1, 0)];
  }
}
