import { AsyncLocalStorage } from 'node:async_hooks';
import type { NodeContext, StepOptions } from '../../nodes/define';
import { time } from '../../platform/system/time';
import { checkValue } from '../../platform/values/check';
import { copyOf } from '../../platform/values/collection';
import { FanfoldError, toFailure, UNKNOWN_OUTCOME } from '../../platform/values/errors';
import { type Value } from '../../platform/values/value';
import type { Rules } from '../decide';
import { type RequestDigest, INTERRUPTED, type NodeRun, type Scope, type Step, type Steps } from '../run';
import { stepOf } from '../steps';
import type { RunContext } from './context';
import { differenceBetween } from './digest';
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

/** A step's id is a count and its name. */
const nameIn = (id: string): string => id.slice(id.indexOf(':') + 1);
const nextTurn = (): Promise<void> => new Promise(time.soon);

/** Runs the steps that one attempt at a function names, by the same rules as the nodes of a body. */
export class FunctionSteps {
  /** The records that this attempt has taken. A name that comes again, as in a loop, is a new step each time. */
  private readonly taken = new Set<string>();
  private readonly counts = new Map<string, number>();
  /** The step whose end the function has heard of last, and whether no earlier attempt had finished it. */
  private previous?: { id: string; isNew: boolean };
  private readonly latest = new Map<string, Promise<unknown>>();

  private readonly refusals = new Map<string, NodeRun>();

  constructor(private readonly call: FunctionCall) {}

  /** Steps of one name end in the order that they began, so that what follows them comes in one order in a replay too. */
  run(name: string, work: Work, options: StepOptions = {}): Promise<Value> {
    const id = this.idFor(name);
    const isNew = !this.records[id]?.state;
    const value = this.take(id, (step) => enclosing.run(this, work, step), options);
    if (enclosing.getStore() === this) return value;
    const ended = Promise.allSettled([this.latest.get(name), value]);
    this.latest.set(name, ended.then(nextTurn));
    return ended.then(() => ((this.previous = { id, isNew }), value));
  }

  /** Steps that are under way when the function throws get their answers, and so do those that these lead to. */
  async drain(): Promise<void> {
    for (let seen = -1; seen !== this.taken.size;) {
      seen = this.taken.size;
      await Promise.all(this.latest.values());
    }
  }

  private get records(): Steps {
    return (this.call.attempt!.step.steps ??= {});
  }

  private idFor(name: string): string {
    let count = this.counts.get(name) ?? 1;
    while (this.taken.has(`${count}:${name}`)) this.counts.set(name, ++count);
    while (this.taken.has(`${count}:${name}`) || this.isAnothers(`${count}:${name}`)) count++;
    this.taken.add(`${count}:${name}`);
    return `${count}:${name}`;
  }

  /** The first round of a loop that failed did not get to this step, so its record is that of a later round. */
  private isAnothers(id: string): boolean {
    const [{ after, request } = {} as Step, { previous }] = [this.records[id], this];
    if (!after || !previous?.isNew || after === previous.id) return false;
    const isSameRow = !differenceBetween(request!, this.call.attempt!.step.request!);
    return isSameRow && nameIn(after) === nameIn(previous.id) && nameIn(after) !== nameIn(id);
  }

  /** An error that the function caught, and made up for with a write, is replayed when it runs again for a later one. */
  private keepCaughtErrors(): void {
    for (const [id, { after = '', kind, state }] of Object.entries(this.records)) {
      const isFallback = kind === 'write' && state === 'done' && id.startsWith('1:');
      if (isFallback && this.refusals.has(after)) this.records[after].run = this.refusals.get(after);
    }
  }

  private async take(id: string, work: Work, options: StepOptions): Promise<Value> {
    const { call } = this;
    const { context, prepared, attempt: whole } = call;
    const log = context.log!;

    Object.assign(whole!.step, { state: undefined, kind: 'read', resent: undefined });
    whole!.rules.kind = 'read';

    const step = stepOf(whole!.step, id);
    step.after = this.previous?.id;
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
