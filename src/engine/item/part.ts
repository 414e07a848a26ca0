import { toFailure } from '../../platform/values/errors';
import type { Awaitable } from '../../platform/values/value';
import { holdIn } from '../retry';
import type { Visit } from './visit';

/** A call that may make several requests, such as one for each page. */
interface Reader {
  visit?: Visit;
  readonly attempt?: { isWrite: boolean };
  readonly signal: AbortSignal;
  holdRequests(ms: number): void;
  untimed<T>(promise: Promise<T>): Promise<T>;
  waitFor(wait: Awaitable<void>): Awaitable<void>;
}

/** Sends one of a read's several requests. If its server cannot take it, it alone goes again, and the rest is kept. */
export async function sendPart<T>(call: Reader, request: () => Promise<T>): Promise<T> {
  for (;;) {
    const { visit } = call;
    try {
      const answer = await request();
      visit?.noteProgress();
      return answer;
    } catch (error) {
      if (!visit || call.attempt!.isWrite || call.signal.aborted) throw error;
      const failure = toFailure(error);
      if (holdIn(failure)) call.holdRequests(holdIn(failure));
      // Any other failure is for the node to deal with.
      if (!failure.transient || !(await call.untimed(Promise.resolve(visit.end(failure))))) throw error;
      await call.waitFor((call.visit = visit.next()).begin());
    }
  }
}
