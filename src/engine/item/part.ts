import { toFailure } from '../../platform/values/errors';
import { holdIn } from '../retry';
import type { Supervisor } from './supervisor';
import type { Visit } from './visit';

/** A call that may make several requests, such as one for each page. */
interface Reader {
  visit?: Visit;
  readonly attempt?: { isWrite: boolean };
  readonly supervisor: Supervisor;
  holdRequests(ms: number): void;
}

/** Sends one of a read's several requests. If its server cannot take it, it alone goes again, and the rest is kept. */
export async function sendPart<T>(call: Reader, request: () => Promise<T>): Promise<T> {
  for (;;) {
    const { visit, supervisor } = call;
    try {
      const answer = await request();
      visit?.noteProgress();
      return answer;
    } catch (error) {
      if (!visit || call.attempt!.isWrite || supervisor.signal.aborted) throw error;
      const failure = toFailure(error);
      if (holdIn(failure)) call.holdRequests(holdIn(failure));
      // Any other failure is for the node to deal with.
      if (!failure.transient || !(await supervisor.untimed(Promise.resolve(visit.end(failure))))) throw error;
      await supervisor.waitFor((call.visit = visit.next()).begin());
    }
  }
}
