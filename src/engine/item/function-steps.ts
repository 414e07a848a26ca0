import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { NodeContext, StepOptions } from '../../nodes/define';
import { checkValue } from '../../platform/values/check';
import { copyOf } from '../../platform/values/collection';
import { FanfoldError, toFailure, UNKNOWN_OUTCOME } from '../../platform/values/errors';
import { type Value } from '../../platform/values/value';
import type { Rules } from '../decide';
import { type RequestDigest, INTERRUPTED, type NodeRun, type Scope } from '../run';
import { stepOf } from '../steps';
import type { RunContext } from './context';
import type { PreparedNode } from './prepared-node';
import { StepAttempt } from './step-attempt';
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

/** Runs the steps that one attempt at a function names, by the same rules as the nodes of a body. */
export class FunctionSteps {
  /** How often each name has come, so that a step in a loop of the function's own is a new step each time. */
  private readonly counts = new Map<string, number>();
  private readonly latest = new Map<string, Promise<unknown>>();
  private begun = 0;

  constructor(private readonly call: FunctionCall) {}

  /** Steps of one name end in the order that they began, so that what follows them comes in one order in a replay too. */
  run(name: string, work: Work, options: StepOptions = {}): Promise<Value> {
    const value = this.take(name, (step) => enclosing.run(this, work, step), options);
    if (enclosing.getStore() === this) return value;
    const turn = Promise.allSettled([this.latest.get(name), value]).then(() => {});
    this.latest.set(name, turn);
    return turn.then(() => value);
  }

  /** Steps that are under way when the function throws get their answers, and so do those that these lead to. */
  async drain(): Promise<void> {
    for (let seen = -1; seen !== this.begun; await nextTurn()) {
      seen = this.begun;
      await Promise.all(this.latest.values());
    }
  }

  private async take(name: string, work: Work, options: StepOptions): Promise<Value> {
    const { call } = this;
    this.begun++;
    const { context, prepared, attempt: whole } = call;
    const log = context.log!;
    const count = (this.counts.get(name) ?? 0) + 1;
    this.counts.set(name, count);
    const id = `${count}:${name}`;
    Object.assign(whole!.step, { state: undefined, kind: 'read', resent: undefined });
    whole!.rules.kind = 'read';

    const step = stepOf(whole!.step, id);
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
      run = await this.send(attempt, () =>
        work({ idempotencyKey: step.renewals ? `${stem}~${step.renewals}` : stem }),
      );
    }
    if (run.error) throw new FanfoldError(run.error.code, `${name}: ${run.error.message}`, run.error);
    // The function may change the value, which its record must not see.
    return copyOf(run.output!.result);
  }

  /** The function gets its own error back, unless the outcome is unknown. */
  private async send(attempt: StepAttempt, work: () => unknown): Promise<NodeRun> {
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
      if (run.error!.code !== UNKNOWN_OUTCOME) throw error;
      return run;
    }
  }
}
