import { Bytes } from '../../platform/values/bytes';
import { hasCollection, isList } from '../../platform/values/collection';
import { stringifyIfFaithful } from '../../platform/values/json';
import { keysOf } from '../../platform/values/key-order';
import { JsonNumber, numberText } from '../../platform/values/numbers';
import { Lookup, andThen, type Awaitable, type Value, type ValueObject } from '../../platform/values/value';
import { inMemory } from './calls';
import type { Evaluation } from './evaluation';
import { Fault } from './fault';
import { scan } from './lists';

/** Text that is paid for as it grows. */
class TextBuilder {
  text = '';

  constructor(private readonly run: Evaluation) {}

  add(part: string): void {
    this.run.spendOnText(this.text.length + part.length, part.length);
    this.text += part;
  }

  /** With `sortKeys`, equal values give equal text. */
  addJson(value: Value, sortKeys: boolean): Awaitable<unknown> {
    const { run } = this;
    if (typeof value !== 'object' || value === null) return this.add(JSON.stringify(value));
    // A list goes element by element, so that one that is too long is refused early.
    if (isList(value)) {
      this.add('[');
      const written = scan(run, value, (element, index) => {
        if (index) this.add(',');
        return this.addJson(element, sortKeys);
      });
      return andThen(written, () => this.add(']'));
    }
    if (value instanceof Lookup)
      return andThen(inMemory(run, value), (object) => this.addJson(object, sortKeys));
    if (value instanceof JsonNumber) return this.add(value.digits);
    if (value instanceof Bytes && !sortKeys)
      throw new Fault('bytes cannot be put into text', { hint: ' Use toBase64().' });
    const plain = sortKeys || hasCollection(value) ? undefined : stringifyIfFaithful(value);
    return plain === undefined ? this.addObject(value, sortKeys) : this.add(plain);
  }

  private addObject(object: ValueObject, sortKeys: boolean): Awaitable<unknown> {
    const keys = keysOf(object);
    this.add('{');
    const written = scan(this.run, sortKeys ? keys.sort() : keys, (key, index) => {
      this.add(`${index ? ',' : ''}${JSON.stringify(key)}:`);
      return this.addJson(object[key as string], sortKeys);
    });
    return andThen(written, () => this.add('}'));
  }
}

export function jsonOf(run: Evaluation, value: Value, sortKeys = false): Awaitable<string> {
  const builder = new TextBuilder(run);
  return andThen(builder.addJson(value, sortKeys), () => builder.text);
}

/** A value as it is put into text: null as nothing, a number with no exponent, arrays and objects as JSON. */
export function textOf(run: Evaluation, value: Value): Awaitable<string> {
  if (typeof value === 'string') return value;
  if (value === null) return '';
  if (typeof value === 'number') return numberText(value);
  return typeof value === 'object' ? jsonOf(run, value) : String(value);
}
