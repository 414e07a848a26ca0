import { Collection } from '../values/collection';
import { FanfoldError } from '../values/errors';
import { Opaque } from '../values/opaque';
import { setOwn, type Json, type Value, type ValueObject } from '../values/value';

const PREFIX = 'FANFOLD_SECRET_';
const HIDDEN = '***';

/** The ways that a value turns up in text: as it is, in a URL, in a form, and inside JSON. */
function spellingsOf(secret: string): string[] {
  const inUrl = encodeURIComponent(secret);
  const inForm = new URLSearchParams({ s: secret }).toString().slice(2);
  const lowerHex = inUrl.replace(/%[0-9A-F]{2}/g, (escape) => escape.toLowerCase());
  return [secret, inUrl, lowerHex, inForm, encodeURI(secret), JSON.stringify(secret).slice(1, -1)];
}

function mapText(value: Value, convert: (text: string) => string): Value {
  if (typeof value === 'string') return convert(value);
  // An API may echo a secret of digits as a number.
  if (typeof value === 'number') return convert(`${value}`) === HIDDEN ? HIDDEN : value;
  if (typeof value !== 'object' || value === null || value instanceof Collection) return value;
  if (value instanceof Opaque) return value.mapText(convert) as Value;
  if (Array.isArray(value)) return value.map((element) => mapText(element, convert));
  const copy: ValueObject = {};
  for (const key in value) setOwn(copy, convert(key), mapText(value[key], convert));
  return copy;
}

/** A worker's secrets, and the means to keep them out of what it records. */
export class Secrets {
  private readonly spellings: string[];
  private readonly pattern?: RegExp;

  constructor(private readonly values: ReadonlyMap<string, string>) {
    this.spellings = [...new Set([...values.values()].filter(Boolean).flatMap(spellingsOf))];
    this.spellings.sort((a, b) => b.length - a.length || (a < b ? -1 : 1));
    const literals = this.spellings.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
    if (literals.length) this.pattern = new RegExp(literals.join('|'), 'g');
  }

  static fromEnvironment(env: NodeJS.ProcessEnv, more: Record<string, string> = {}): Secrets {
    const named = Object.entries(env).flatMap(([name, value]) =>
      name.startsWith(PREFIX) ? [[name.slice(PREFIX.length), value ?? ''] as const] : [],
    );
    return new Secrets(new Map([...named, ...Object.entries(more)]));
  }

  has(name: string): boolean {
    return this.values.has(name);
  }

  get(name: string): string {
    const value = this.values.get(name);
    if (value !== undefined) return value;
    throw new FanfoldError('EXPRESSION', `the secret ${name} is not set: give the worker ${PREFIX}${name}`);
  }

  /** Only these secrets. Data is searched just for those that its node read, so that a short one mangles no other. */
  only(names: string[]): Secrets {
    return new Secrets(new Map([...this.values].filter(([name]) => names.includes(name))));
  }

  hideText(text: string): string {
    return this.pattern ? text.replace(this.pattern, HIDDEN) : text;
  }

  /** Collections are left alone: their pages were searched as they were collected. */
  hide<T extends Value>(value: T): T {
    return this.pattern ? (mapText(value, (text) => this.hideText(text)) as T) : value;
  }

  /** Hides secrets in a way that `reveal` undoes, on a worker that has the same ones. */
  conceal(value: Json): Json {
    const { pattern, spellings } = this;
    if (!pattern) return value;
    return mapText(value, (text) =>
      text.replace(pattern, (found) => `\ue000${spellings.indexOf(found)}\ue001`),
    ) as Json;
  }

  reveal(value: Json): Json {
    return mapText(value, (text) =>
      text.replace(/\ue000(\d+)\ue001/g, (found, at: string) => this.spellings[Number(at)] ?? found),
    ) as Json;
  }
}
