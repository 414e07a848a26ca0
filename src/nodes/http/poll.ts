import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { parseDuration } from '../../values/duration';
import { FanfoldError, withNoEffect } from '../../values/errors';
import type { NodeContext } from '../define';
import { duration } from '../fields';
import { writtenTemplate } from '../references';
import { overResponse, writtenCondition } from './conditions';
import { nextTurn, pause } from './deliver';
import { sendRequest, type HttpRequest, type HttpResponse } from './request';

export const polling = z.strictObject({
  until: writtenCondition.describe('A condition over `$response` that ends the polling.'),
  every: z
    .union([duration, writtenTemplate], 'expected seconds, or text such as 500ms, 30s or 1h30m')
    .describe('The wait between a reply and the next request.'),
});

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
  let response = await sendRequest(context, request);
  while (!(await isDone(response))) {
    await pause(context, everyMs);
    await nextTurn(context);
    // A count would start again with each attempt, and so meet the replies that the server has stored.
    response = await sendRequest(context, { ...request, keySuffix: randomBytes(6).toString('hex') }).catch(
      (error) => Promise.reject(withNoEffect(error, false)),
    );
  }
  return response;
}
