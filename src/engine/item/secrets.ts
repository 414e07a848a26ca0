import { seal, unseal } from '../../platform/system/seal';
import type { StoreBytes } from '../../platform/values/bytes';
import { Collection } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { orderedLike } from '../../platform/values/key-order';
import { Opaque } from '../../platform/values/opaque';
import {
  setOwn,
  type Json,
  type JsonObject,
  type Value,
  type ValueObject,
} from '../../platform/values/value';
import { replaceInBytes } from './secret-bytes';
import { secretPattern } from './secret-forms';

const PREFIX = 'FANFOLD_SECRET_';
const HIDDEN = '***';
const SEALED = '$sealed';
/** Enough that a token which a reply still quotes is among them, however often they are renewed. */
const TOKENS_OF_A_SOURCE = 16;

/** The tokens that a worker has been granted lately, by where they came from. */
interface Granted {
  tokens: Map<object, string[]>;
  version: number;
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
  return orderedLike(value, copy);
}

/** A worker's secrets, and the means to keep them out of what it records. */
export class Secrets {
  private compiled?: { pattern?: RegExp; version: number };

  constructor(
    private readonly values: ReadonlyMap<string, string>,
    private readonly granted: Granted = { tokens: new Map(), version: 0 },
  ) {}

  static fromEnvironment(env: NodeJS.ProcessEnv, more: Record<string, string> = {}): Secrets {
    const named = Object.entries(env).flatMap(([name, value]) =>
      name.startsWith(PREFIX) ? [[name.slice(PREFIX.length), value ?? ''] as const] : [],
    );
    return new Secrets(new Map([...named, ...Object.entries(more)]));
  }

  has(name: string): boolean {
    return this.values.has(name);
  }

  get names(): string[] {
    return [...this.values.keys()];
  }

  lacking(names: string[]): string[] {
    return names.filter((name) => !this.has(name));
  }

  get(name: string): string {
    const value = this.values.get(name);
    if (value !== undefined) return value;
    throw new FanfoldError('EXPRESSION', `the secret ${name} is not set: give the worker ${PREFIX}${name}`);
  }

  /** Only these secrets. Data is searched just for those that its node read, so that a short one mangles no other. */
  only(names: string[]): Secrets {
    return new Secrets(new Map([...this.values].filter(([name]) => names.includes(name))), this.granted);
  }

  /** These and some more texts. All are searched for at once, since hiding a part of one would leave its rest to be seen. */
  including(texts: string[]): Secrets {
    const more = texts.map((text) => [`=${text}`, text] as const);
    return more.length ? new Secrets(new Map([...this.values, ...more]), this.granted) : this;
  }

  /** Hides a token from now on, here and in all that `only` gives. */
  readonly learn = (token: string, source: object): void => {
    const { granted } = this;
    const known = granted.tokens.get(source) ?? [];
    granted.tokens.set(
      source,
      [...known.filter((other) => other !== token), token].slice(-TOKENS_OF_A_SOURCE),
    );
    if (!known.includes(token)) granted.version++;
  };

  hideText(text: string): string {
    const { pattern } = this;
    return pattern ? text.replace(pattern, HIDDEN) : text;
  }

  /** Collections are left alone: their pages were searched as they were collected. */
  hide<T extends Value>(value: T): T {
    return this.pattern ? (mapText(value, (text) => this.hideText(text)) as T) : value;
  }

  /** A `storeBytes` that hides secrets in the content, as in text, and warns that it did. */
  screenBytes(store: StoreBytes, warn: (message: string) => void): StoreBytes {
    const hidden = (): string => (warn(`Its bytes had a secret in them, which is now ${HIDDEN}.`), HIDDEN);
    return (chunks, label) => {
      const { pattern } = this;
      return store(pattern ? replaceInBytes(chunks, pattern, hidden) : chunks, label);
    };
  }

  /** Puts a value in a form that only a worker with the same secrets can read. */
  conceal(value: Json): Json {
    return { [SEALED]: seal(JSON.stringify(value), this.key) };
  }

  /** Undefined if it was concealed under other secrets, or as an earlier release did it. */
  reveal(value: Json): Json | undefined {
    const sealed = (value as JsonObject | null)?.[SEALED];
    if (typeof sealed !== 'string') return JSON.stringify(value).includes('\ue000') ? undefined : value;
    const text = unseal(sealed, this.key);
    return text === undefined ? undefined : (JSON.parse(text) as Json);
  }

  private get key(): string {
    return JSON.stringify([...this.values].sort());
  }

  private get pattern(): RegExp | undefined {
    const { tokens, version } = this.granted;
    if (this.compiled?.version !== version)
      this.compiled = {
        pattern: secretPattern([...this.values.values(), ...[...tokens.values()].flat()]),
        version,
      };
    return this.compiled.pattern;
  }
}
