import type { z } from 'zod';
import type { TemplateOptions, Watcher } from '../language/expressions/types';
import type { LogLevel } from '../platform/system/log-level';
import type { Bytes, BytesLabel, StoreBytes } from '../platform/values/bytes';
import type { Collect } from '../platform/values/collection';
import type { Awaitable, Json, JsonObject, List, Value, ValueObject } from '../platform/values/value';
import type { ConnectionUser } from './connection';
import type { Environment } from './environment';
import type { Message } from './http/outgoing';
import type { Conflict } from './fields';
import type { CallKind, Repeat } from '../engine/plan';

/**
 * How a config field is prepared. A field with no mode has its templates evaluated, and arrives as plain JSON.
 *
 * - `paged`: large arrays in it arrive as Collections, to be read page by page.
 * - `url`: values put after the first `/` of the path are percent-encoded.
 * - `connection`: it names one of the document's `connections`, for `context.connection`.
 * - `literal`: it is never a template.
 * - `script`: a literal that names variables, which `context.variables()` then supplies.
 * - `deferred`: it arrives as written. The node passes parts of it to `context.evaluate`, with these variables.
 
 */
export type FieldMode = 'paged' | 'url' | 'connection' | 'literal' | 'script' | { deferred: string[] };

/** Content that was decoded to `text`. */
export interface Original {
  content: Buffer;
  text: string;
  /** Is asked for only if the content is kept. */
  label(): BytesLabel;
}

export interface NodeContext extends ConnectionUser {
  readonly node: string;
  readonly pipeline: string;
  /** The pipeline's name, with its environment if the run has one. What outlives runs is kept under this. */
  readonly keptUnder: string;
  readonly runId: string;
  /** The same for every attempt of this node and item, and different otherwise. Safe in a header. */
  readonly idempotencyKey: string;
  /** What its call does, as its declaration and its settings say. */
  readonly kind?: CallKind;
  /** Under `never`, which is also what `auto` means for a write, the node must not send anything twice itself. */
  readonly repeat: 'always' | 'untilDone' | 'never';
  /** An earlier attempt under this key got no answer, so the other side may still be working on it. */
  readonly mayBeUnderWay: boolean;
  /** Waits out a `Retry-After` that holds the loop. A node that sends several requests calls it between them. */
  turn(): Awaitable<void>;
  /** Holds back every request of the loop for so long, as when a reply says that none remain. */
  holdRequests(ms: number): void;
  /** Sends one of a read's several requests, such as a page. After a limit or an outage it goes on from that one. */
  part<T>(request: () => Promise<T>): Promise<T>;
  /** Runs a part of the node as a step of its own, which later attempts replay. */
  step<T>(
    name: string,
    work: (step: { idempotencyKey: string }) => Awaitable<T>,
    options?: StepOptions,
  ): Promise<T>;
  /** Ends the item without an error, once this node has. The declaration must say `skipsItem`. */
  skipItem(reason: string): void;
  /** Aborted at the node's timeout, and when the loop or the run is stopped. */
  readonly signal: AbortSignal;
  readonly timeoutMs: number | undefined;
  /** The result of the first node that led here. The declaration must say `usesInput`. */
  readonly input: Value;
  readonly environment: Environment;
  /** Set in a trial, which replaces no file: the folder for what it would write. */
  readonly trialFolder?: string;
  /** The enclosing `transaction` node's connection. */
  readonly transaction: unknown;
  /** For a `state` node in a retry: the values that must stay as the repaired run staged them. */
  readonly stagedBefore?: JsonObject;
  readonly collect: Collect;
  readonly storeBytes: StoreBytes;
  /**
   * Like `collect`, for a source that can go on from a cursor. If the node has an activity to itself, then
   * after a crash `pages` is called with the last saved cursor, and the items up to there are kept.
   */
  collectResumable<Cursor extends Json>(
    pages: (cursor: Cursor | undefined) => AsyncIterable<{ items: Value[]; cursor: Cursor }>,
  ): Promise<List>;
  /** Evaluates a part of a `deferred` field. With `url`, values are encoded as in a `url` field. */
  evaluate(
    template: Json,
    variables?: ValueObject,
    options?: TemplateOptions & { watcher?: Watcher },
  ): Awaitable<Value>;
  /** Its config as it was written. */
  readonly written: JsonObject;
  /** Evaluates one of its fields once more, in another way. */
  evaluateField(name: string, options: TemplateOptions): Awaitable<Value>;
  /** The variables that a `script` field names, without the `$`. */
  variables(): Awaitable<JsonObject>;
  /** Logs a line on the worker, with its secrets hidden. */
  log(level: LogLevel, message: string): void;
  /** Adds to the report's `warnings`: for what was done as asked, but may not be what the user meant. */
  warn(message: string): void;
  /** Sets what later nodes read as `_metadata`. */
  setMetadata(metadata: ValueObject): void;
  /** Says what its result was read from, so that a later node can pass that on unchanged. */
  setOriginal(original: Original): void;
  /** The bytes that a value was read from, if it is a node's whole result. See `passesOn`. */
  originalOf(value: Value): (Bytes & JsonObject) | undefined;
  takeBranch(name: string): void;
  /** Holds back the node's result for this long. In a workflow the wait is a durable timer. */
  holdFor(ms: number): void;
  /** Sets its result aside, and runs the node again after such a wait. The waits count toward its timeout. */
  runAgainIn(ms: number): void;
  /** It is running because of `runAgainIn`. */
  readonly isAgain: boolean;
  /** The run is a dry one. Only a read, or a node that makes no call, is run in one. */
  readonly isDryRun?: boolean;
  /** In a dry run: ends the item, if the value holds a placeholder for a result that was held back. */
  requireReal?(value: Value): void;
}

export type { LogLevel };

export interface StepOptions {
  /** When it may be sent again. By default as its node may. */
  repeat?: Repeat;
  /** It changes nothing. Otherwise it is a write. */
  readOnly?: boolean;
}

/** What a batch consumer commits. */
export interface Batch<Config> {
  /** The fields that do not depend on the item. They are known even if the batch is empty. */
  readonly shared: Partial<Config>;
  /** One whole config for each row, in index order, a page at a time. It can be read more than once. */
  pages(): AsyncIterable<Config[]>;
  /** Names the item that staged the row at this position, for a message. Undefined if no loop did. */
  itemOf?(position: number): Promise<string | undefined>;
  /** Commits that share a lineage add to each other's files. It is the same across the attempts of one run. */
  readonly lineage: string;
  /** If there is one, keep its `text` with the commit. When the key was committed before, pass the text kept then to `found`. */
  readonly note?: { text: string; found(text: string): void };
}

interface Declaration<Schema extends z.ZodObject> {
  type: string;
  /** Other accepted spellings of the type. */
  aliases?: string[];
  description: string;
  /** The config once its templates are evaluated. `describe` each field: docs and forms are made from it. */
  config: Schema;
  /** What the node gives, for the reference. */
  result?: string;
  example?: JsonObject;
  fields?: { [Field in keyof z.input<Schema>]?: FieldMode };
  /** What is wrong with the config as written, beyond what its schema can say of each field. */
  conflict?(config: JsonObject): Conflict | undefined;
  /** By field, as it is written: why it can never work, whatever any templates in it give. */
  literals?: { [Field in keyof z.input<Schema>]?: (written: Json, config: JsonObject) => string | undefined };
  /** It reaches something outside its run. Only such nodes can read `$secret`. A plugin's node does, unless it says `false`. */
  callsOut?: boolean;
  /** It has no side effects but may take long, so it needs an activity that can be interrupted. */
  slow?: boolean;
  /**
   * What its call does, and so when it may be sent again: by default `write`, and for a commit `overwrite`. A function is
   * given the config as written, and again once that is evaluated. Where a template decides, it must assume the worst.
   */
  kind?: CallKind | ((config: JsonObject) => CallKind);
  /** Short for `kind: 'read'`. */
  readsOnly?: boolean;
  /** It calls `context.noteSending`, so until then nothing can have taken effect. */
  notesSending?: boolean;
  usesInput?: boolean;
  /**
   * It acts on the run as a whole, and so stands only at the top level. The result of an `approval` is a
   * question, whose answer the run waits for. That of a `state` node is committed when the run ends.
   */
  role?: 'approval' | 'state';
  /**
   * The `paged` field, if any, in which it passes on other nodes' results as the bytes that they were read from. A
   * commit is given those in place of the value, and any other node asks `context.originalOf`.
   */
  passesOn?(config: JsonObject): string | undefined;
  /** It may call `context.skipItem`, and so belongs in a loop's body. */
  skipsItem?: boolean;
  /** Its `run` only prepares a call of a user's own activity or workflow, whose answer is the node's result. */
  foreign?: 'activity' | 'workflow';
  /** It enforces `context.timeoutMs` by itself, because time spent queueing should not count. */
  timesItself?: boolean;
  /** Inside a `transaction` it omits this field and `connection`, and uses `context.transaction`. Outside, it needs one. */
  connectionField?: string;
  /** The timeout when `settings` gives none, from the config as written: null for none. By default 10 minutes. */
  defaultTimeoutMs?(config: JsonObject): number | null;
  /** The branches that it can take, from the config as written, and the one that a plain `after` means. */
  branches?(config: JsonObject): { names: string[]; plain?: string };
  /** The longest that it may pass to `holdFor` or `runAgainIn`, from the config as written. Infinity if that is not known. */
  longestHoldMs?(config: JsonObject): number | undefined;
  /** The parts of the config as written that do nothing, for a warning each. */
  idleSettings?(config: JsonObject): string[];
  /** If the config as written makes it wait for other runs, which no loop can allow: the field that says so. */
  blockingField?(config: JsonObject): string | undefined;
}

export interface StepDefinition<Schema extends z.ZodObject = z.ZodObject> extends Declaration<Schema> {
  /** Gives the node's result. A thrown error's `code`, `transient` and `retryAfterMs` are honoured. */
  run(config: z.output<Schema>, context: NodeContext): Awaitable<Value | undefined>;
  /** The `_metadata` that goes with a result which a test's mock gave. */
  metadataFor?(config: z.output<Schema>, result: Value): ValueObject | undefined;
  /** For a node that is one HTTP request: that request. It is recorded in place of the config, and mocked by a reply. */
  httpRequest?(config: z.output<Schema>, context: NodeContext): Promise<Message>;
  /**
   * Takes the place of `run` if the config has `bulk: {size, row, maxWait}`, a deferred field. It makes one call
   * for the rows of many items, which its other fields read as `$rows`. It gives the function that gives one
   * row's result, or throws that row's error.
   */
  runBulk?(
    config: z.output<Schema>,
    context: NodeContext,
  ): Promise<(row: Json, index: number) => Awaitable<Value>>;
}

export interface ConsumerDefinition<Schema extends z.ZodObject = z.ZodObject> extends Declaration<Schema> {
  batch: {
    /** The field that holds one row. With no batch, an array in it is taken as the rows. */
    row: keyof z.input<Schema> & string;
    /** A commit adds to what earlier runs committed, so a retry of the run passes only the new rows. */
    cumulative?: boolean;
    /** Its commit is likelier than most to be refused, so it comes first: a refusal leaves the later ones undone. */
    mayRefuse?: boolean;
    /** Its commit says that the others are done, so it comes after them. */
    goesLast?: boolean;
    /** The field that names what a run's first commit replaces. Its later commits add to that. */
    replaces?: keyof z.input<Schema> & string;
    /** Must be atomic, and have its effect once however often it is called with one idempotency key. */
    commit(batch: Batch<z.output<Schema>>, context: NodeContext): Promise<Value>;
  };
}

export type NodeDefinition<Schema extends z.ZodObject = z.ZodObject> =
  StepDefinition<Schema> | ConsumerDefinition<Schema>;

/** Undefined for a node that makes no call. */
export function callKindOf(
  declared: Pick<NodeDefinition, 'callsOut' | 'kind' | 'readsOnly'>,
  config: JsonObject,
): CallKind | undefined {
  const { callsOut, kind, readsOnly } = declared;
  if (!callsOut) return undefined;
  if (kind) return typeof kind === 'function' ? kind(config) : kind;
  return readsOnly ? 'read' : 'batch' in declared ? 'overwrite' : 'write';
}

/** Declares a node type. Validation, the reference and the designer's forms all come from the declaration. */
export function defineNode<Schema extends z.ZodObject, Type extends string = string>(
  definition: NodeDefinition<Schema> & { type: Type; aliases?: Type[] },
): NodeDefinition & {
  /** Never set. It tells TypeScript how a node of this type is written. */
  readonly written?: { type: Type; config: z.input<Schema> };
} {
  return definition as unknown as NodeDefinition;
}
