/** A signal that fires once. An AbortSignal would do, but costs too much to listen to for every item. */
export class Interrupt {
  fired = false;
  private readonly listeners = new Set<() => void>();

  fire(): void {
    this.fired = true;
    for (const listener of this.listeners) listener();
    this.listeners.clear();
  }

  /** Gives a function that stops the listening. */
  listen(listener: () => void): () => void {
    if (this.fired) listener();
    else this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}
