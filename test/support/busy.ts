import { Interrupt } from '../../src/engine/item/interrupt';
import { Servers } from '../../src/engine/item/servers';
import { Visit } from '../../src/engine/item/visit';
import { Admission, Holds } from '../../src/engine/loop/admission';
import { LoopDriver } from '../../src/engine/loop/driver';
import { Fold } from '../../src/engine/loop/fold';
import { mergeHealths } from '../../src/engine/loop/health';
import { holdIn } from '../../src/engine/retry';
import { Time } from './simulation';

// A loop against a pretended API, on a clock that jumps. The drivers, the admission and the servers' gates are real.

const RETRY = { maxAttempts: 3, initialDelayMs: 100, maxDelayMs: 1000, multiplier: 2, jitterFactor: 0 };
const MESSAGE_MS = 40;
const READ_EVERY_MS = 300;

export interface Request {
  index: number;
  at: number;
  /** Itself included. */
  inFlight: number;
  status?: number;
}

/** Gives the status, how long that takes, and a `Retry-After`. `served` counts the requests that it is working on. */
export type Api = (request: Request & { served: number; random(): number }) => [number, number, number?];

export async function runAgainst(
  api: Api,
  { items, concurrency, workers = 1, outageMs = undefined as number | undefined, seed = 1 },
) {
  const time = new Time(seed);
  const startedAt = time.now;
  const isAuto = concurrency === 'auto';
  const itemRetry =
    outageMs === undefined ? undefined : { ...RETRY, onFail: true, onTimeout: true, outageMs };
  const node: any = { name: 'Call' };
  const loop: any = { name: 'Each', body: [node], policy: { itemRetry } };
  const job = { policiesOver: () => (itemRetry ? [itemRetry] : []), manifest: { execution: 'run' } };
  const requests: Request[] = [];
  const failed: number[] = [];
  const holds = new Holds();
  let [next, inFlight, served, open, memo] = [0, 0, 0, workers, {}];

  async function send(index: number) {
    const request: Request = { index, at: time.now - startedAt, inFlight: ++inFlight };
    const [status, ms, retryAfterMs] = api({ ...request, served, random: time.random });
    requests.push(Object.assign(request, { status }));
    if (status === 200) served++;
    await time.sleep(ms);
    if (status === 200) served--;
    inFlight--;
    return status === 200
      ? undefined
      : { code: `HTTP_${status}`, message: '', transient: true, status, retryAfterMs };
  }

  async function work() {
    const servers = new Servers(() => time.clock());
    const allowance = {
      slots: (isAuto ? 512 : concurrency) / workers,
      auto: isAuto ? 1 / workers : undefined,
    };
    const admission = new Admission(time.clock(), holds, { allowance });
    async function compareNotes() {
      const mine = servers.healths();
      await time.sleep(time.random() * MESSAGE_MS);
      const merged = (memo = mergeHealths(memo, mine));
      await time.sleep(time.random() * MESSAGE_MS);
      servers.hear(merged);
    }
    const keepReading = () => time.after(READ_EVERY_MS, () => void compareNotes().then(keepReading));
    if (workers > 1) keepReading();
    const context: any = { job, holds, interrupt: new Interrupt(), admissions: [admission] };
    if (workers > 1) context.compareNotes = compareNotes;

    const driver = new LoopDriver(loop, new Fold(loop), admission, {
      async attempt(item) {
        const scope: any = { item, parent: { isAuto: isAuto || undefined } };
        const step = ((item.steps ??= {}).Call ??= {});
        for (let resends = 0; ; resends++) {
          while (holds.until > time.now) await time.sleep(holds.until - time.now);
          const visit = new Visit(context, node, servers.at('api'), [{ scope, step }], resends);
          await visit.begin();
          const error = await send(item.index);
          if (error && holdIn(error)) holds.update({ until: time.now + holdIn(error) });
          if (await visit.end(error)) continue;
          const runs = [{ status: error ? ('failed' as const) : ('completed' as const), error }];
          return {
            index: item.index,
            attempts: (item.made ?? 0) + 1,
            durationMs: 0,
            runs,
            error,
            fatal: error,
          };
        }
      },
      undo: () => Promise.reject(new Error('nothing has an undo')),
      record: (item, outcome) => void (outcome?.error && failed.push(item.index)),
      interrupted: () => false,
    });
    await driver.run(
      (function* () {
        while (next < items) yield [{ index: next++, value: null }];
      })(),
    );
    open--;
  }

  const working = Promise.all(Array.from({ length: workers }, work));
  await Promise.race([time.runUntil(() => !open), working]);
  const refused = requests.filter(({ status }) => status !== 200);
  return { requests, refused, failed: failed.sort((a, b) => a - b), ms: time.now - startedAt };
}
