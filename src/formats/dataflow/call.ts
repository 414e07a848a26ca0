import { LRUCache } from 'lru-cache';
import type { OperatorFamily } from '../../language/expressions/logic';
import { checkItem } from '../../platform/values/check';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import type { Awaitable, Json, JsonObject } from '../../platform/values/value';
import { Context, overlap } from './context';
import { copyOf } from './json';
import type { Change } from './message';
import { stopwatch, type AddedError, type Ending, type TaskOutcome, type TaskResult } from './outcome';
import { Rule, type Sight } from './rule';
import { bindingsOf, type ForEach } from './schema';

/** What a call knows of the task that it is made for. */
interface Caller {
  workflow: { id: string };
  task: { id: string; for_each?: ForEach };
  counter?: number;
}

/** What a handler is given. The values that it gets and sets are copies, so it may change them freely. */
export interface HandlerContext {
  readonly workflowId: string;
  readonly taskId: string;
  readonly loopCounter: number | undefined;
  readonly elementIndex: number | undefined;
  /** Aborted when the run is stopped, and when the call has taken too long. */
  readonly signal: AbortSignal;
  /** The same for every attempt of this call, and different otherwise. */
  readonly idempotencyKey: string;
  /** The message's payload, which is no part of the context. */
  readonly payload: Json;
  /** The value at a path of the context, such as `data.order.id`. Undefined if there is none. */
  get(path: string): Json | undefined;
  set(path: string, value: unknown): void;
  evaluate(logic: Json): Json;
  /** Adds an error to the message without failing the task. */
  addError(error: AddedError): void;
}

/** A custom function. `input` is as it was written. What it throws is a hard error, under its `code`. */
export type Handler = (ctx: HandlerContext, input: Json) => Awaitable<TaskOutcome | void>;

export interface CallResult extends TaskResult {
  /** What the call left at `collect`, if it wrote there. */
  collected?: Json;
}

export interface CallHost {
  readonly idempotencyKey: string;
  readonly payload: Json;
  readonly families?: OperatorFamily[];
  secret(name: string): string;
}

/** A fan-out's calls evaluate the same few rules again and again. */
const rules = new LRUCache<string, Rule>({ maxSize: 2 ** 20, sizeCalculation: (_, text) => text.length });

function ruleOf(logic: Json, families: OperatorFamily[] | undefined): Rule {
  const text = JSON.stringify(logic ?? null);
  const key = `${families} ${text}`;
  let rule = rules.get(key);
  if (!rule) rules.set(key, (rule = new Rule(JSON.parse(text) as Json).keepTo(families)));
  return rule;
}

function checkPath(path: unknown): string {
  if (typeof path === 'string') return path;
  throw new FanfoldError(
    'TASK_ERROR',
    `a path must be a string such as "data.total", and not ${String(path)}`,
  );
}

/** A handler's value as JSON that it no longer holds. A Date becomes its text, and undefined becomes null. */
function jsonOf(value: unknown, path: string): Json {
  const what = `the value for ${path}`;
  try {
    // An array is limited by the element, as everywhere.
    return copyOf(
      (Array.isArray(value)
        ? Array.from(value, (each) => checkItem(each, what))
        : checkItem(value, what)) as Json,
    );
  } catch (error) {
    throw error instanceof FanfoldError
      ? error
      : new FanfoldError('TASK_ERROR', `${what} is not JSON: ${messageOf(error)}`);
  }
}

export function outcomeOf(returned: unknown): TaskOutcome {
  if (returned === undefined || returned === null) return 'success';
  if (returned === 'success' || returned === 'skip' || returned === 'halt') return returned;
  const { status } = returned as { status?: unknown };
  if (typeof status === 'number' && Number.isInteger(status) && status >= 0 && status < 2 ** 16)
    return { status };
  const expected = "'success', 'skip', 'halt', {status} with a whole number, or nothing";
  throw new FanfoldError('TASK_ERROR', `a handler must return ${expected}. To write a result, use ctx.set`);
}

/** One call of a handler or an integration, on its own copy of the context. */
export class TaskCall implements Sight {
  readonly context: Context;
  private readonly changes: Change[] = [];
  private readonly errors: AddedError[] = [];
  private readonly stop = stopwatch();

  constructor(
    private readonly callout: Caller,
    shared: JsonObject,
    private readonly host: CallHost,
    private readonly element?: { index: number; value: Json },
  ) {
    this.context = new Context(shared);
    if (!element) return;
    const [valuePath, indexPath] = bindingsOf(callout.task.for_each!);
    this.context.set(valuePath, element.value);
    this.context.set(indexPath, element.index);
  }

  secret(name: string): string {
    return this.host.secret(name);
  }

  set(path: string, value: Json): void {
    this.changes.push(this.context.set(path, value));
  }

  /** Its methods need no `this`, so a handler may take it apart. */
  handlerContext(signal: AbortSignal): HandlerContext {
    const { workflow, task, counter } = this.callout;
    const { idempotencyKey, payload } = this.host;
    return {
      workflowId: workflow.id,
      taskId: task.id,
      loopCounter: counter,
      elementIndex: this.element?.index,
      signal,
      idempotencyKey,
      get payload() {
        return copyOf(payload);
      },
      get: (path) => {
        const value = this.context.get(checkPath(path));
        return value && copyOf(value);
      },
      set: (path, value) => this.set(checkPath(path), jsonOf(value, path)),
      evaluate: (logic) => copyOf(ruleOf(logic, this.host.families).evaluate(this)),
      addError: ({ code, message, path }) => {
        this.errors.push({
          code: String(code ?? 'TASK_ERROR'),
          message: String(message ?? ''),
          ...(typeof path === 'string' && { path }),
        });
      },
    };
  }

  /** What the call has done by now. Whatever a handler does after it has ended is lost. */
  result(ending: Ending): CallResult {
    const result: CallResult = {
      ending,
      changes: [...this.changes],
      errors: [...this.errors],
      timing: this.stop(),
    };
    const collect = this.callout.task.for_each?.collect;
    if (collect && this.changes.some(({ path }) => overlap(path, collect))) {
      result.collected = this.context.get(collect) ?? null;
      this.context.snapshot();
    }
    return result;
  }
}
