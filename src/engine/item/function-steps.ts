import { AsyncLocalStorage } from 'node:async_hooks';
import type { NodeContext, StepOptions } from '../../nodes/define';
import { time } from '../../platform/system/time';
import { checkValue } from '../../platform/values/check';
import { copyOf } from '../../platform/values/collection';
import { FanfoldError, toFailure, UNKNOWN_OUTCOME } from '../../platform/values/errors';
import { type Value } from '../../platform/values/value';
import type { Rules } from '../decide';
import { type RequestDigest, INTERRUPTED, type NodeRun, type Scope, type Steps } from '../run';
import type { RunContext } from './context';
import type { PreparedNode } from './prepared-node';
import { StepAttempt } from './step-attempt';
import { StepIds, nameIn } from './step-ids';
import type { Supervisor } from './supervisor';

/** The attempt at the function as a whole. */
interface FunctionCall extends Pick<NodeContext, 'node' | 'signal'> {
  readonly context: RunContext;
  readonly prepared: PreparedNode;
  readonly scope: Scope;
  readonly attempt?: StepAttempt;
  readonly supervisor: Supervisor;
}

/** Set in the work of a step, so that a step inside it does not wait for it. */
const enclosing = new AsyncLocalStorage<FunctionSteps>();

type Work = (step: { idempotencyKey: string }) => unknown;

const nextTurn = (): Promise<void> => new Promise(time.soon);

/** Runs the steps that one attempt at a function names, by the same rules as the nodes of a body. */
export class FunctionSteps {
  private readonly records: Steps;
  private readonly ids: StepIds;
  /** By name: the end of the step that began last. */
  private readonly latest = new Map<string, Promise<void>>();
  private readonly writing = new Set<Promise<void>>();
  /** The steps that have been refused in this attempt. */
  private readonly refusals = new Map<string, NodeRun>();

  constructor(private readonly call: FunctionCall) {
    this.records = call.attempt!.step.steps ??= {};
    this.ids = new StepIds(this.records);
  }

  /** It fails the function, whatever that catches. */
  get mixUp(): FanfoldError | undefined {
    return this.ids.mixUp;
  }

  /** Steps of one name end in the order that they began, so that what follows them comes in one order in a replay too. */
  run(name: string, work: Work, options: StepOptions = {}): Promise<Value> {
    const id = this.ids.take(name);
    const value = this.take(id, (step) => enclosing.run(this, work, step), options);
    if (enclosing.getStore() === this) return value;
    const ended = Promise.allSettled([this.latest.get(name), value]);
    const over: Promise<void> = ended.then(nextTurn).then(() => void this.writing.delete(over));
    this.latest.set(name, over);
    if (!options.readOnly) this.writing.add(over);
    return ended.then(() => (this.ids.noteEnd(id), value));
  }

  /** The function has thrown. Its writes that are under way get their answers, and so do those that these lead to. */
  async endFailure(): Promise<void> {
    while (this.writing.size) await Promise.all(this.writing);
    // With no new refusal, it may have failed for one that was replayed, which is then worth another try.
    if (!this.refusals.size)
      for (const step of Object.values(this.records)) if (step.run?.error) step.run = undefined;
  }

  /** An error that the function caught, and made up for with a write, is replayed when it runs again for a later one. */
  private keepCaughtErrors(): void {
    for (const { after = '', kind, state } of Object.values(this.records)) {
      const isFallback = kind === 'write' && state === 'done';
      if (isFallback && this.refusals.has(after)) this.records[after].run = this.refusals.get(after);
    }
  }

  private async take(id: string, work: Work, options: StepOptions): Promise<Value> {
    const { call } = this;
    const { context, prepared, attempt: whole } = call;
    const log = context.log!;
    if (this.mixUp) throw this.mixUp;
    Object.assign(whole!.step, { state: undefined, kind: 'read', resent: undefined });
    whole!.rules.kind = 'read';

    const step = this.records[id];
    const repeat = (step.repeat =
      options.repeat === 'always' ? undefined : (options.repeat ?? prepared.node.repeat));
    const policies = context.job.policiesOver(prepared.node);
    const kind = options.readOnly || prepared.node.callKind === 'read' ? 'read' : 'write';
    const rules: Rules = { kind, repeat, mayResend: policies.length > 0 };
    // What the step sends is hidden in its code, so it counts as changed when the function's row has.
    const digest = (): Promise<RequestDigest> => log.complete().then(() => whole!.step.request!);
    step.request ??= await digest();
    const attempt = new StepAttempt(log, step, rules, policies, { digest });

    let run = await attempt.recall();
    if (!run) {
      if (!context.interrupt.fired) attempt.begin();
      if (step.state) await log.save();
      if (context.interrupt.fired || call.signal.aborted) {
        attempt.end(INTERRUPTED, false);
        return call.supervisor.interrupt();
      }
      const stem = context.job.idempotencyKey(`${call.node}/${id}`, call.scope);
      run = await this.send(id, attempt, () =>
        work({ idempotencyKey: step.renewals ? `${stem}~${step.renewals}` : stem }),
      );
    }
    if (run.error) throw new FanfoldError(run.error.code, `${nameIn(id)}: ${run.error.message}`, run.error);
    // The function may change the value, which its record must not see.
    return copyOf(run.output!.result);
  }

  /** The function gets its own error back, unless the outcome is unknown. */
  private async send(id: string, attempt: StepAttempt, work: () => unknown): Promise<NodeRun> {
    let hadEffect: true | undefined;
    try {
      const value = await work();
      hadEffect = true;
      return attempt.end({
        status: 'completed',
        output: { result: copyOf(checkValue(value ?? null, 'its value')) },
      });
    } catch (error) {
      const run = attempt.end({ status: 'failed', error: toFailure(error) }, hadEffect);
      this.keepCaughtErrors();
      if (!attempt.step.state) this.refusals.set(id, run);
      if (run.error!.code !== UNKNOWN_OUTCOME) throw error;
      return run;
    }
  }
}
