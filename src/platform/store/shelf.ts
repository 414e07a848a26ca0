/** Small objects under names of their own, which may be replaced. A name is a path of hex digits and letters. */
export interface Shelf {
  get(name: string): Promise<Buffer | undefined>;
  /** Atomic and durable. With `ifAbsent`, it is false if the name is taken. */
  put(name: string, content: Buffer, options?: { ifAbsent: boolean }): Promise<boolean>;
  delete(name: string): Promise<void>;
  /** The names in a folder, at any depth. */
  list(folder: string): AsyncIterable<string>;
}

/** Keeps what is written in memory, and reads the rest from another shelf if there is one. */
export class ScratchShelf implements Shelf {
  private readonly written = new Map<string, Buffer | undefined>();

  constructor(private readonly beneath?: Shelf) {}

  async get(name: string): Promise<Buffer | undefined> {
    return this.written.has(name) ? this.written.get(name) : this.beneath?.get(name);
  }

  async put(name: string, content: Buffer, { ifAbsent } = { ifAbsent: false }): Promise<boolean> {
    if (ifAbsent && ((await this.get(name)) ?? this.written.get(name))) return false;
    return this.written.set(name, content).has(name);
  }

  delete(name: string): Promise<void> {
    return Promise.resolve(void this.written.set(name, undefined));
  }

  async *list(): AsyncIterable<string> {
    yield* [];
  }
}
