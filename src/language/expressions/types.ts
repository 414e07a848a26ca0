import type { Collect } from '../../platform/values/collection';
import type { Placeholders } from '../../platform/values/placeholders';
import type { Awaitable, Value } from '../../platform/values/value';

/** What a template is evaluated against. */
export interface Variables {
  /** A variable by its name without the `$`. `node` is an object of outputs by node name. */
  get(name: string): Value;
  /** `$secret.NAME`. Throws if the worker has no such secret. */
  secret(name: string): string;
  /** What `now()` gives, in ms since 1970. By default the clock's time. */
  now?(): number;
  readonly collect: Collect;
  /** Only in a dry run. */
  readonly placeholders?: Placeholders;
}

/** One reading of a member, as in `target.key` or `target[key]`. */
export interface Access {
  target: Value;
  key: Value;
  value: Value;
  /** The template allows for it to be missing. */
  isGuarded: boolean;
  /** The variable that the key is, if it is one. */
  keyVariable?: string;
}

/** Sees the members that a template reads, and gives the value to go on with. It may throw a `Fault`. */
export type Watcher = (access: Access) => Value;

/** Where in a templated value something stands. */
export type Path = (string | number)[];

/** A variable that a template names. */
export interface Reference {
  path: Path;
  /** Without the `$`. `*` stands for any variable: a `$logic` rule that computes the path that it reads. */
  variable: string;
  /** It was written without the `$` in a `{{ }}`, as only loop variables may be. */
  bare?: boolean;
  /** It comes from `$logic`, where an unknown name reads as null instead of being an error. */
  logic?: boolean;
  /** The member that is read, where it is a constant: the `Name` of `$node["Name"]`. */
  member?: string;
  /** The template allows for that member to be missing: with `??`, `?.`, `in` or a comparison with null. */
  optional?: true;
  /** The constant members that follow it: the `results` of `$node["Name"].results`. */
  fields?: string[];
  /** The constant name that is then given to `pluck`. */
  plucked?: string;
}

/** A template that does not parse, or calls an unknown function. The message points into the expression. */
export interface Problem {
  path: Path;
  message: string;
}

export interface TemplateOptions {
  /** Values that are put after the first `/` of the path are percent-encoded. */
  url?: boolean;
  /** A value that is put into text must not be null or empty, as where the text is to tell things apart. */
  noBlanks?: boolean;
  /** With the checks for placeholders. A template compiles itself so when it first meets a dry run. */
  isDry?: boolean;
  /** Values that are put into XML stay text. */
  xml?: boolean;
}

/** Any JSON value, compiled: the strings with `{{ }}` and the `{$logic}` objects in it are evaluated. */
export interface Template {
  readonly references: Reference[];
  readonly problems: Problem[];
  /** Throws a FanfoldError: `EXPRESSION`, or `LIMIT` when the budget of steps is spent. */
  evaluate(variables: Variables, watcher?: Watcher): Awaitable<Value>;
}
