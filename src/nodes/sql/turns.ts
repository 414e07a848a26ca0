/** Lets users of one connection have it one at a time, in the order that they asked. */
export class Turns {
  private last: Promise<void> = Promise.resolve();

  /** Waits for the turn, and gives the function that ends it. One who was aborted meanwhile passes it on. */
  async take(signal?: AbortSignal): Promise<() => void> {
    const previous = this.last;
    let end!: () => void;
    this.last = new Promise((resolve) => (end = resolve));
    await previous;
    if (signal?.aborted) end();
    signal?.throwIfAborted();
    return end;
  }
}
