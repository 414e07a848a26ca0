import { UNKNOWN_OUTCOME, type Failure, ALREADY_DONE } from '../../platform/values/errors';
import type { Awaitable } from '../../platform/values/value';
import { type Rules, gotNoAnswer, mustNotRepeat, decide } from '../decide';
import type { StepV2 } from '../log/upgrade';
import type { RetryPolicy } from '../plan';
import { isRetried } from '../retry';
import type { RequestDigest, NodeRun, Step } from '../run';
import { renew } from '../steps';
import { differenceBetween } from './digest';
import type { StepLog } from './step-log';

const IF_UNKNOWN = 'Find out, and then retry with --unknown resend or --unknown done';
const IN_DOUBT = 'an earlier attempt got no answer, and may have taken effect';
const IF_CHANGED =
  'Retry with --changed resend to send it anew, or --changed keep to go on with its first result';

/** How a step tells whether it would now send something else than it did. */
export interface Request {
  digest(): Promise<RequestDigest>;
  hashV2?(): Promise<string>;
}

export function unknownOutcome(cause: string): NodeRun {
  const message = `it is not known whether this took effect (${cause}). ${IF_UNKNOWN}`;
  return { status: 'failed', error: { code: UNKNOWN_OUTCOME, message } };
}

const isUnknown = ({ state }: Step): boolean => state === 'unknown';

/** Keeps a step's record through one attempt: `recall`, and unless that gives a run, `begin` and `end`. */
export class StepAttempt {
  /** The request was sent under this key before, and got no answer. */
  isInDoubt = false;
  private before?: Pick<Step, 'state' | 'run' | 'resent' | 'group'>;

  constructor(
    private readonly log: StepLog,
    readonly step: Step & StepV2,
    readonly rules: Rules,
    /** The retry policies that cover the step. */
    private readonly policies: RetryPolicy[],
    private readonly request: Request,
  ) {}

  get isWrite(): boolean {
    return this.rules.kind === 'write' || this.rules.kind === 'overwrite';
  }

  /** Gives the step's run from its record, if it is not to be sent. */
  recall(): Awaitable<NodeRun | undefined> {
    const { state, run, request, hash } = this.step;
    if (state ?? run ?? request ?? hash) return this.consultRecord();
    this.log.defer(async () => void (this.step.request = await this.request.digest()));
  }

  /** Notes that the request is about to leave. A write must then be saved, and only then sent. */
  begin(): void {
    const { step, rules } = this;
    const { state, run, resent, group } = step;
    this.before = { state, run, resent, group };
    if (state && rules.kind === 'write') step.resent = true;
    step.kind = rules.kind;
    step.run = undefined;
    step.state = this.isWrite || rules.repeat === 'never' ? 'sent' : undefined;
  }

  /** Takes in what came of the call, and gives the step's run. `hadEffect` is given where the failure cannot say. */
  end(run: NodeRun, hadEffect?: boolean): NodeRun {
    const { step, rules, before } = this;
    if (!before) return run;
    const { status, error } = run;
    // A function that catches such an error has not found out what happened.
    if (status === 'completed' && step.steps && Object.values(step.steps).some(isUnknown))
      return this.marked(unknownOutcome('one of its steps got no answer'));
    if (status === 'completed') {
      Object.assign(step, run.again ? { state: undefined } : { state: 'done', run });
      step.isDue = step.isFromBefore = step.group = undefined;
      this.log.hasUnsavedWrite ||= this.isWrite;
    } else if (step.steps || !step.state) {
      // It changes nothing itself.
    } else if (!(hadEffect ?? (!error || gotNoAnswer(error, rules.repeat)))) {
      // A refusal says nothing of what an earlier attempt did.
      Object.assign(step, before, hadEffect === undefined && { resent: step.resent });
      if (error && before.state === 'sent' && mustNotRepeat(rules))
        return this.marked({ ...run, error: { ...error, message: `${error.message} (${IN_DOUBT})` } });
    } else if (error && mustNotRepeat(rules) && !this.hasLeave(error)) {
      step.state = 'unknown';
      return this.marked({
        ...unknownOutcome(error.message),
        durationMs: run.durationMs,
        request: run.request,
      });
    }
    return this.marked(run);
  }

  /** A refusal of this attempt holds for the earlier ones too. */
  clearDoubt(): void {
    this.before = { resent: this.step.resent, state: undefined, group: undefined };
  }

  private hasLeave(failure: Failure): boolean {
    return this.rules.repeat !== 'never' && this.policies.some((policy) => isRetried(policy, failure));
  }

  private marked(run: NodeRun): NodeRun {
    const { resent, steps } = this.step;
    const isResent = resent ?? (steps && Object.values(steps).some((part) => part.resent));
    return isResent ? { ...run, resent: true } : run;
  }

  private async consultRecord(): Promise<NodeRun | undefined> {
    const { step, rules } = this;
    const request = await this.request.digest();
    const difference = step.request ? differenceBetween(step.request, request) : await this.differenceV2();
    const decision = decide(step, rules, difference !== '');
    const isSettled = step.unknown !== undefined && step.state !== 'done' && mustNotRepeat(rules);
    step.unknown = step.changed = undefined;

    if (decision === 'alreadyDone') {
      const ways = step.isOfOtherRun
        ? `${IF_CHANGED}. If this is a new job, run it with --again`
        : IF_CHANGED;
      const message = `it has succeeded already, with another request: ${difference}. ${ways}`;
      return { status: 'failed', error: { code: ALREADY_DONE, message } };
    }
    if (decision === 'unknown') {
      step.state = 'unknown';
      if (!step.hash) step.request ??= request;
      return this.marked(
        unknownOutcome(`an earlier attempt got no answer${difference && `, and ${difference}`}`),
      );
    }

    if (decision === 'settle')
      Object.assign(step, {
        state: 'done',
        run: { status: 'completed', output: { result: null }, settled: true },
      });
    if (decision === 'reuse' && difference) step.run = { ...step.run!, kept: true };
    const isUnanswered = step.state === 'sent' || step.state === 'unknown';
    if (decision === 'sendAnew') {
      if (isUnanswered && rules.kind === 'write') step.resent = true;
      renew(step);
    } else if (decision === 'send' && isSettled && isUnanswered && step.state === 'unknown') {
      // Someone has found that it had no effect, so a refusal now leaves nothing in doubt.
      Object.assign(step, { state: undefined, resent: true });
    }
    Object.assign(step, { request, hash: undefined, isCorrected: undefined });
    this.isInDoubt = step.state === 'sent';
    if (decision === 'send' || decision === 'sendAnew') return undefined;
    return this.marked(
      step.isFromBefore && rules.kind === 'write' ? { ...step.run!, reused: true } : { ...step.run! },
    );
  }

  private async differenceV2(): Promise<string> {
    const { hash, isCorrected } = this.step;
    return isCorrected && hash && hash !== (await this.request.hashV2?.()) ? 'it was corrected' : '';
  }
}
