import type { Awaitable } from '../values/value';

export const PAGE_BYTES = 256 * 1024;

/** One call of `JSON.stringify` for this many small values takes half the time of one for each. */
const SLICE_LENGTH = 32;

/** Encodes values a few at a time, and large ones singly, so that no slice overfills a page. */
export class Slicer<T> {
  private values: T[] = [];
  private length = 1;

  /** `take` gets each slice, and its values as stored JSON with commas between. */
  constructor(
    private readonly encode: (values: T[]) => Awaitable<string>,
    private readonly take: (values: T[], text: Awaitable<string>) => void,
  ) {}

  add(value: T): void {
    if (this.values.push(value) >= this.length) this.flush();
  }

  flush(): void {
    const { values } = this;
    if (!values.length) return;
    this.values = [];
    const array = this.encode(values);
    if (typeof array === 'string') {
      const areLarge = array.length * SLICE_LENGTH > PAGE_BYTES * values.length;
      this.length = areLarge ? 1 : Math.min(SLICE_LENGTH, 2 * this.length);
      return this.take(values, array.slice(1, -1));
    }
    const text = array.then((encoded) => encoded.slice(1, -1));
    // It is awaited later, when its turn comes.
    text.catch(() => {});
    this.take(values, text);
  }
}
