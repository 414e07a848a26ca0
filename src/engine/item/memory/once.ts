import { LRUCache } from 'lru-cache';
import { time } from '../../../platform/system/time';
import type { Awaitable } from '../../../platform/values/value';
import { mustNotRepeat } from '../../decide';
import { keptUnder } from '../../plan';
import { type NodeRun, INTERRUPTED } from '../../run';
import type { Call } from '../call';
import { sleep } from '../clock';
import type { Job } from '../job';
import { keyFrom } from '../per-item';
import { unknownOutcome } from '../step-attempt';
import { OnceStore, type OnceEntry } from './once-store';

/** A claim is renewed this often, and lapses if it has not been for the longer time. */
const RENEW_EVERY_MS = 3000;
const CLAIM_MS = 20_000;
const LOOK_EVERY_MS = 100;

/** What a worker knows of one run's keys. */
interface Keys {
  store: OnceStore;
  results: LRUCache<string, OnceEntry>;
  /** Resolves when the step that is dealing with a key here is through. */
  busy: Map<string, Promise<void>>;
}

const keysByRun = new WeakMap<Job, Keys>();

function keysOf(job: Job): Keys {
  if (!keysByRun.has(job)) {
    const store = new OnceStore(job.services.store, keptUnder(job.plan), job.manifest.dryRun);
    const sizeCalculation = ({ output }: OnceEntry): number => JSON.stringify(output).length + 200;
    keysByRun.set(job, {
      store,
      results: new LRUCache({ maxSize: 32 * 1024 * 1024, sizeCalculation }),
      busy: new Map(),
    });
  }
  return keysByRun.get(job)!;
}

const holds = ({ until = Infinity }: OnceEntry): boolean => time.now() < until;

/** One step's dealings with its key of `once`: it gets another's result, or the right to make the call. */
export class Once {
  private readonly keys: Keys;
  private name = '';
  private claim?: OnceEntry;
  private timer?: NodeJS.Timeout;
  private renewing: Promise<unknown> = Promise.resolve();
  private leave?: () => void;
  private isOver = false;

  private call!: Call;

  constructor(job: Job) {
    this.keys = keysOf(job);
  }

  /** Gives the step's run, unless the call is now its own to make. */
  async acquire(call: Call): Promise<NodeRun | undefined> {
    const { keys } = this;
    this.call = call;
    const { node, prepared, scopeVariables } = call;
    const key = keyFrom(
      await prepared.template(prepared.source.onceKey!).evaluate(scopeVariables),
      'settings.once.key',
    );
    const name = (this.name = keys.store.nameOf(node, key));
    const { step, rules } = call.attempt!;
    if (step.run?.shared) {
      if (step.request?.once === name) return { ...step.run };
      step.state = step.run = step.request = undefined;
    }
    for (let busy; (busy = keys.busy.get(name));) await call.supervisor.waitFor(busy);
    const known = keys.results.get(name);
    if (known && holds(known)) return this.reuse(known);

    if (this.isOver) return INTERRUPTED;
    keys.busy.set(name, new Promise((resolve) => (this.leave = () => (keys.busy.delete(name), resolve()))));
    for (; ; await call.supervisor.waitFor(sleep(LOOK_EVERY_MS, call.context.interrupt).then(() => {}))) {
      const seen = await keys.store.get(name);
      if (seen?.output && holds(seen)) return this.reuse(keys.results.set(name, seen).get(name) ?? seen);
      const isOthers = seen && !seen.output && seen.owner !== this.owner;
      if (isOthers && holds(seen)) continue;

      if (isOthers && seen.mustNotRepeat) {
        if (!step.unknown) return this.unknown(key);
        Object.assign(step, { state: 'unknown', kind: rules.kind });
      }
      const claim = { node, key, owner: this.owner, mustNotRepeat: mustNotRepeat(rules) };
      if (!(await keys.store.replace(name, seen, { ...claim, until: time.now() + CLAIM_MS }))) continue;
      this.claim = claim;
      const renew = (): Promise<unknown> => keys.store.put(name, { ...claim, until: time.now() + CLAIM_MS });
      this.timer = setInterval(
        () => void (this.renewing = this.renewing.then(renew).catch(() => {})),
        RENEW_EVERY_MS,
      );
      // The attempt may have timed out while the store was answering.
      return this.isOver ? this.release() : undefined;
    }
  }

  /** A store that fails must not leave the key to a step that is gone. */
  async releaseAfter(running: Awaitable<NodeRun>): Promise<NodeRun> {
    try {
      return await this.release(await running);
    } catch (error) {
      await this.release().catch(() => {});
      throw error;
    }
  }

  /** Keeps a result, holds the key of a write that got no answer, and frees any other. */
  private async release(run: NodeRun = INTERRUPTED): Promise<NodeRun> {
    const { call, keys, name, claim } = this;
    [this.isOver, this.claim] = [true, undefined];
    clearInterval(this.timer);
    try {
      await this.renewing;
      if (!claim) return run;
      const { state } = call.attempt!.step;
      const { forMs } = call.prepared.node.once!;
      if (run.status === 'completed' && !run.again) {
        const entry = { ...claim, output: run.output, until: forMs && time.now() + forMs };
        await keys.store.put(name, entry);
        keys.results.set(name, entry);
      } else if (claim.mustNotRepeat && (state === 'sent' || state === 'unknown')) {
        await keys.store.put(name, { ...claim, until: 0 });
      } else await keys.store.delete(name);
      return run;
    } finally {
      this.leave?.();
      this.leave = undefined;
    }
  }

  private get owner(): string {
    const { context, node, scope, attempt } = this.call;
    return context.job.idempotencyKey(node, scope, attempt!.step.origin);
  }

  private reuse({ output, owner }: OnceEntry): NodeRun {
    const { step } = this.call.attempt!;
    // The step that made the call keeps its own record of it.
    if (step.run?.status === 'completed' && owner === this.owner) return { ...step.run };
    const run: NodeRun = { status: 'completed', output, shared: true };
    // The key may have lapsed by the time that the item is replayed. The step itself has changed nothing.
    if (!step.state) Object.assign(step, { state: 'done', kind: 'read', run, request: { once: this.name } });
    return run;
  }

  /** Under a retry policy the step that made the call sends it again, so the others look again too. */
  private unknown(key: string): NodeRun {
    const run = unknownOutcome(`the call for the key "${key}" got no answer`);
    return { ...run, error: { ...run.error!, transient: this.call.attempt!.rules.mayResend } };
  }
}
