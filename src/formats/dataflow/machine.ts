import { typeOf } from '../../platform/values/collection';
import { messageOf } from '../../platform/values/errors';
import type { Json, JsonObject } from '../../platform/values/value';
import type { CallResult } from './call';
import { Context } from './context';
import type { Desk, Level } from './functions/define';
import type { ErrorInfo } from './message';
import {
  errorIn,
  hardError,
  hardErrorOf,
  statusOf,
  stopwatch,
  type Ending,
  type HardError,
  type TaskResult,
} from './outcome';
import type { GroupStart, Program, Step, Task, Workflow } from './program';
import { Recorder, type Run } from './recorder';
import type { Sight } from './rule';
import { calloutAt, stepsAt, type Callout, type Cursor, type State } from './state';

export interface MachineHost {
  secret(name: string): string;
  /** Takes the worker's secrets out of the text of an error. */
  hide(text: string): string;
  log(level: Level, line: string, place: { workflow: string; task: string }): void;
}

/** Runs workflows on a message. It stops at each task that calls out, and can be saved and made anew there. */
export class Machine implements Sight {
  readonly context: Context;
  readonly recorder: Recorder;
  private cursor: Cursor;
  private over?: Json[];
  private failure?: HardError;
  /** Of the fan-out that is being folded. */
  private fold?: { ended: boolean; anyFailed: boolean };

  constructor(
    private readonly program: Program,
    private readonly run: Run,
    state: State,
    private readonly host: MachineHost,
  ) {
    this.context = new Context(state.context);
    this.recorder = new Recorder(run, structuredClone(state.totals));
    this.cursor = { ...state.cursor };
    this.over = state.over;
    this.failure = state.failure;
  }

  get state(): State {
    const { cursor, over, failure, context, recorder } = this;
    return { cursor: { ...cursor }, totals: recorder.totals, context: context.snapshot(), over, failure };
  }

  get done(): boolean {
    return this.failure !== undefined || this.cursor.workflow >= this.program.length;
  }

  secret(name: string): string {
    return this.host.secret(name);
  }

  /** Goes on until a task calls out, the run is done, or `enough` says so after a step. */
  advance(enough: () => boolean): Callout | undefined {
    while (!this.done) {
      const callout = this.step();
      if (callout || enough()) return callout;
    }
  }

  /** Takes the result of the task that called out. Even after a hard error its writes stay. */
  finishCall(result: CallResult): void {
    for (const { path, new_value } of result.changes) this.context.set(path, new_value);
    this.finishTask(result);
  }

  /** Folds in the calls of a fan-out, in element order. False means that no later one counts. */
  foldElement(index: number, total: number, call: CallResult): boolean {
    const { context } = this;
    const { into } = this.task.for_each!;
    if (!this.fold && into) context.set(into, new Array<Json>(total).fill(null));
    const fold = (this.fold ??= { ended: false, anyFailed: false });
    const failed = (statusOf(call.ending) ?? 0) >= 400;
    const changes = errorIn(call.ending) ? [] : [...call.changes];
    for (const { path, new_value } of changes) context.set(path, new_value);
    if (into)
      changes.push({
        ...context.set(`${into}.${index}`, failed ? null : (call.collected ?? null)),
        old_value: null,
      });

    fold.anyFailed ||= failed;
    fold.ended = !this.record({ ...call, changes }, index);
    return !fold.ended;
  }

  /** Ends a fan-out whose elements have been folded. */
  finishFanOut(): void {
    const { ended, anyFailed } = this.fold!;
    this.fold = undefined;
    if (!ended) this.moveOn(anyFailed);
  }

  /** Stops the run for a reason outside its workflows. */
  abandon({ code, message }: HardError): void {
    this.failure = { code, message };
  }

  private get workflow(): Workflow {
    return this.program[this.cursor.workflow];
  }

  private get task(): Task {
    return stepsAt(this.program, this.cursor)[this.cursor.step] as Task;
  }

  private step(): Callout | undefined {
    const { cursor } = this;
    if (!cursor.phase) return void this.enterWorkflow();
    if (cursor.phase === 'between') return void this.beginSweep();
    const step = stepsAt(this.program, cursor).at(cursor.step);
    if (!step && cursor.phase === 'setup') this.endSetup();
    else if (!step) this.endSweep();
    else if (step.kind === 'task') return this.startTask(step);
    else if (step.kind === 'group') this.enterGroup(step);
    else if (step.terminal) this.leaveWorkflow();
    else cursor.step++;
  }

  private enterWorkflow(): void {
    const { channel, status, loop } = this.workflow;
    if (this.run.channel !== undefined && (channel !== this.run.channel || status !== 'active'))
      this.leaveWorkflow();
    else if (loop && !this.hasSetup()) this.goBetween(loop.init);
    else if (!this.admits()) this.skipWorkflow();
    else this.cursor.phase = loop ? 'setup' : 'tasks';
  }

  private hasSetup(): boolean {
    return this.workflow.setup.length > 0 || this.workflow.loop!.over !== undefined;
  }

  private admits(): boolean {
    const { rollout, condition } = this.workflow;
    const bucket = this.run.routing_bucket;
    if (rollout && bucket !== undefined && (bucket < rollout.bucket_start || bucket >= rollout.bucket_end))
      return false;
    return condition.holds(this);
  }

  private skipWorkflow(): void {
    this.recorder.skipped({ workflow_id: this.workflow.id, task_id: null });
    this.leaveWorkflow();
  }

  private leaveWorkflow(): void {
    this.cursor = { workflow: this.cursor.workflow + 1, step: 0 };
    this.over = undefined;
  }

  private failWorkflow(error: HardError): void {
    const { id, continue_on_error } = this.workflow;
    this.addError({
      code: 'WORKFLOW_ERROR',
      message: `Workflow ${id} error: ${error.message}`,
      workflow_id: id,
    });
    if (!continue_on_error) this.failure = error;
    else if (this.cursor.phase === 'tasks') this.endSweep();
    else this.leaveWorkflow();
  }

  private endSetup(): void {
    const { over, init } = this.workflow.loop!;
    try {
      this.over = over && this.listOf(over.evaluate(this));
    } catch (error) {
      return this.failWorkflow(hardError('WORKFLOW_ERROR', `loop.over: ${messageOf(error)}`));
    }
    this.goBetween(init);
  }

  private listOf(value: Json): Json[] {
    if (!Array.isArray(value))
      throw new Error(`it must give an array, but its value is of type ${typeOf(value)}`);
    this.context.keep(value);
    return value;
  }

  private goBetween(counter: number): void {
    this.cursor = { workflow: this.cursor.workflow, phase: 'between', step: 0, counter };
  }

  private beginSweep(): void {
    const { context, over } = this;
    const loop = this.workflow.loop!;
    const counter = this.cursor.counter!;
    if (loop.counter) context.set(`temp_data.${loop.counter}`, counter);
    if (counter >= loop.max || (over && counter >= over.length)) return this.leaveWorkflow();
    if (loop.as) context.set(`temp_data.${loop.as}`, over![counter]);
    if (loop.scratch) context.set(`temp_data.${loop.scratch}`, {});
    if (this.admits()) this.cursor.phase = 'tasks';
    else if (counter === loop.init && !this.hasSetup()) this.skipWorkflow();
    else this.leaveWorkflow();
  }

  private endSweep(): void {
    const { loop } = this.workflow;
    if (loop) this.goBetween(this.cursor.counter! + loop.increment);
    else this.leaveWorkflow();
  }

  private enterGroup({ condition, span }: GroupStart): void {
    const first = ++this.cursor.step;
    if (condition.holds(this)) return;
    for (const step of stepsAt(this.program, this.cursor).slice(first, first + span)) this.skip(step);
  }

  private skip(step: Step): void {
    const { workflow, cursor } = this;
    if (step.kind === 'task')
      this.recorder.skipped({ workflow_id: workflow.id, task_id: step.id, loop_counter: cursor.counter });
    cursor.step++;
  }

  private startTask(task: Task): Callout | undefined {
    if (!task.condition.holds(this)) return void this.skip(task);
    if (task.builtin) return void this.finishTask(this.runBuiltin(task));
    const callout = calloutAt(this.program, this.cursor);
    if (!task.for_each) return callout;

    const { over, into } = task.for_each;
    const stop = stopwatch();
    let elements: Json[];
    try {
      elements = this.listOf(over.evaluate(this));
    } catch (error) {
      const ending = { error: hardError('TASK_ERROR', `for_each.over: ${messageOf(error)}`) };
      return void this.finishTask({ ending, changes: [], errors: [], timing: stop() });
    }
    if (elements.length) return { ...callout, elements };
    const changes = into ? [{ ...this.context.set(into, []), old_value: null }] : [];
    this.finishTask({ ending: 'success', changes, errors: [], timing: stop() });
  }

  private runBuiltin({ id, builtin, config }: Task): TaskResult {
    const { context, host, recorder } = this;
    const contexts: JsonObject[] = [];
    const desk: Desk = {
      context,
      payload: this.run.payload,
      changes: [],
      errors: [],
      secret: (name) => host.secret(name),
      hide: (text) => host.hide(text),
      log: (level, line) => host.log(level, line, { workflow: this.workflow.id, task: id }),
      beforeMapping() {
        const before = recorder.mappingContext(context);
        if (before) contexts.push(before);
      },
    };
    const stop = stopwatch();
    let ending: Ending;
    try {
      ending = builtin!.run(config, desk) ?? 'success';
    } catch (error) {
      ending = { error: hardErrorOf(error) };
    }
    return { ending, changes: desk.changes, errors: desk.errors, timing: stop(), contexts };
  }

  private finishTask(result: TaskResult): void {
    if (!this.record(result)) return;
    if (result.ending === 'skip') this.cursor.step++;
    else this.moveOn(statusOf(result.ending)! >= 400);
  }

  private moveOn(failed: boolean): void {
    const { terminal, halt_on } = this.task;
    if (terminal || (failed && halt_on === 'failure')) this.leaveWorkflow();
    else this.cursor.step++;
  }

  /** Records a task's result, or an element's. False if it halted or failed the workflow, which has then been left. */
  private record(result: TaskResult, element_index?: number): boolean {
    const { task, recorder } = this;
    const { ending } = result;
    const ids = { workflow_id: this.workflow.id, task_id: task.id };
    const position = { loop_counter: this.cursor.counter, element_index };
    const status = statusOf(ending);
    let failure = errorIn(ending);
    const changes = failure ? [] : result.changes;

    for (const added of result.errors) this.addError({ ...added, element_index });
    if (status !== undefined) {
      recorder.audit({ ...ids, timestamp: this.run.startedAt, changes, status, ...position });
      this.context.set('metadata.progress', { ...ids, status_code: status });
    }
    if (failure) {
      this.addError({
        ...failure,
        message: `Task ${task.id} error: ${failure.message}`,
        ...ids,
        element_index,
      });
    } else if (status !== undefined && status >= 500) {
      const message = `Task ${task.id} returned status ${status}`;
      this.addError({ code: 'TASK_STATUS_ERROR', message, ...ids, element_index });
      failure = hardError('TASK_ERROR', `Task ${task.id} failed with status ${status}`);
    }
    if (failure && (!task.continue_on_error || result.fatal)) {
      this.failWorkflow(failure);
      return false;
    }
    recorder.executed({ ...ids, ...position }, { ...result, changes }, this.context);
    if (ending === 'halt') this.leaveWorkflow();
    return ending !== 'halt';
  }

  private addError({
    code,
    message,
    path = null,
    workflow_id,
    task_id,
    detail,
    element_index,
  }: Partial<ErrorInfo> & HardError): void {
    const timestamp = new Date().toISOString();
    this.recorder.error({ code, message, path, workflow_id, task_id, timestamp, detail, element_index });
  }
}
