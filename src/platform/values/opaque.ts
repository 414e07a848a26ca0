let serialized = 0;

/**
 * A value that JSON has no form for. It is known by its class, so no data can pass for one.
 * `JSON.stringify` gives the form in which it is shown.
 */
export abstract class Opaque {
  /** What `type()` calls it. */
  abstract get type(): 'bytes' | 'jsonNumber' | 'object';

  protected abstract shown(): unknown;

  /** The same value, with the text in it converted. Secrets are hidden with this. */
  abstract mapText(convert: (text: string) => string): Opaque | string;

  toJSON(): unknown {
    noteUnplain();
    return this.shown();
  }
}

/** To be called by the `toJSON` of a value that is more than its JSON. */
export function noteUnplain(): void {
  serialized++;
}

/** The value as JSON, or undefined if there is an Opaque in it. This is much quicker than walking it to look. */
export function stringifyIfPlain(value: unknown): string | undefined {
  const before = serialized;
  const text = JSON.stringify(value);
  return serialized === before ? text : undefined;
}
