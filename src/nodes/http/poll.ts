import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { parseDuration } from '../../platform/values/duration';
import { FanfoldError, withNoEffect } from '../../platform/values/errors';
import { wouldWait } from '../../platform/values/placeholders';
import type { Json, JsonObject } from '../../platform/values/value';
import type { NodeContext } from '../define';
import { duration } from '../fields';
import { writtenTemplate } from '../references';
import { overResponse, writtenCondition } from './conditions';
import { nextTurn, pause } from './deliver';
import { sendRequest, type HttpRequest, type HttpResponse } from './request';

/** A longer wait than this is a timer in the workflow, and keeps no worker. */
const DURABLE_ABOVE_MS = 60_000;
const DRY_RUN_MS = 2000;

export const polling = z.strictObject({
  until: writtenCondition.describe('A condition over `$response` that ends the polling.'),
  every: z
    .union([duration, writtenTemplate], 'expected seconds, or text such as 500ms, 30s or 1h30m')
    .describe('The wait between a reply and the next request. Above a minute it is a durable timer.'),
});

/** The longest durable wait of a `poll` as it is written. Undefined if it has none. */
export function longestPauseMs(written: Json | undefined): number | undefined {
  if (written === undefined) return undefined;
  const everyMs = parseDuration((written as JsonObject).every) ?? Infinity;
  return everyMs > DURABLE_ABOVE_MS ? everyMs : undefined;
}

/** Sends a request again and again, and gives the first response for which the condition holds. */
export async function poll(
  request: HttpRequest,
  { until, every }: z.output<typeof polling>,
  context: NodeContext,
): Promise<HttpResponse> {
  const everyMs = parseDuration(await context.evaluate(every));
  if (!everyMs) {
    throw new FanfoldError('EXPRESSION', 'poll.every must give a time above zero, such as 30s', {
      noEffect: true,
    });
  }
  const isDone = overResponse(context, 'poll.until', until)!;
  for (let isAgain = context.isAgain, waitedMs = 0; ; isAgain = true) {
    const response = await context.part(() =>
      isAgain ? askAgain(request, context) : sendRequest(context, request),
    );
    if (await isDone(response)) return response;
    // What it waits for may be the effect of a write that was held back.
    if (context.isDryRun && (waitedMs += everyMs) > DRY_RUN_MS) throw wouldWait();
    if (everyMs > DURABLE_ABOVE_MS) {
      context.runAgainIn(everyMs);
      return { ...response, headers: {}, body: null, original: undefined };
    }
    await pause(context, everyMs);
    await nextTurn(context);
  }
}

function askAgain(request: HttpRequest, context: NodeContext): Promise<HttpResponse> {
  // A count would start again with each attempt, and so meet the replies that the server has stored.
  return sendRequest(context, { ...request, keySuffix: randomBytes(6).toString('hex') }).catch(
    (error: unknown) => Promise.reject(withNoEffect(error, false)),
  );
}
