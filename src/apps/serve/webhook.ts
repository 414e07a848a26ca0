import { checkRunId, newRunId } from '../../sdk/client/ids';
import type { Plan } from '../../engine/plan';
import { compileTemplate } from '../../language/expressions/template';
import type { Template, Variables } from '../../language/expressions/types';
import type { WebhookTrigger } from '../../language/pipeline/triggers';
import type { Secrets } from '../../engine/item/secrets';
import { acceptInput } from '../../language/schemas/input';
import { jsonFitsHeap } from '../../platform/system/heap';
import { isObject, typeOf } from '../../platform/values/collection';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { plainText } from '../../platform/values/json';
import { asDigits } from '../../platform/values/numbers';
import type { Json, Value, ValueObject } from '../../platform/values/value';
import { parseBody } from './body';
import { refusal, type Delivery, type Reply } from './listener';
import { verifierFor, type Verifier } from './signature';

/** Resolves once the run is durable. False if its id was taken. */
export type StartRun = (id: string, input: Value) => Promise<boolean>;

/** One webhook of one pipeline: it turns a delivery into a run, or refuses it. */
export class Webhook {
  private constructor(
    private readonly plan: Plan,
    private readonly verify: Verifier | undefined,
    private readonly runId: Template | undefined,
    private readonly isSlack = false,
  ) {}

  /** Throws if its secret is missing, so that this is known before the first delivery. */
  static async open({ path, verify, runId }: WebhookTrigger, plan: Plan, secrets: Secrets): Promise<Webhook> {
    const template = runId === undefined ? undefined : compileTemplate(runId, { noBlanks: true });
    if (!verify) return new Webhook(plan, undefined, template);
    try {
      const secret = await compileTemplate(verify.secret).evaluate(variablesOf({ vars: plan.vars }, secrets));
      if (typeof secret !== 'string' || !secret.trim()) throw new Error('its secret is empty, or no text');
      return new Webhook(plan, verifierFor(verify, secret), template, verify.scheme === 'slack');
    } catch (error) {
      const reason = secrets.hideText(messageOf(error));
      throw new FanfoldError('USAGE', `The webhook ${path} cannot check signatures: ${reason}`);
    }
  }

  async receive(delivery: Delivery, start: StartRun): Promise<Reply> {
    const doubt = this.verify?.(delivery.body, delivery.headers);
    if (doubt) return refusal(401, doubt);

    let body: Json;
    try {
      const text = new TextDecoder('utf-8', { fatal: true }).decode(delivery.body);
      if (!jsonFitsHeap(text)) return refusal(413, 'The body has too many parts to be read.');
      body = parseBody(text, delivery.headers['content-type']);
    } catch (error) {
      return refusal(400, `The body is not JSON or a form: ${messageOf(error)}`);
    }
    // Slack asks this once, to learn that the address is ours.
    if (this.isSlack && isObject(body) && body.type === 'url_verification')
      return { status: 200, body: { challenge: (body.challenge as Json) ?? null } };

    let run: { id: string; input: Value };
    try {
      run = { input: await acceptInput(this.plan.inputSchema, body), id: await this.idFor(delivery, body) };
    } catch (error) {
      if (error instanceof FanfoldError) return refusal(400, error.message);
      throw error;
    }
    return { status: (await start(run.id, run.input)) ? 202 : 200, body: { id: run.id } };
  }

  private async idFor({ headers, query }: Delivery, body: Json): Promise<string> {
    const { outline, vars } = this.plan;
    if (!this.runId) return newRunId(outline.name, 8);
    const request = { body, headers: { ...headers } as ValueObject, query: Object.fromEntries(query) };
    const id = asDigits(await this.runId.evaluate(variablesOf({ request, vars })));
    if (typeof id === 'string' || typeof id === 'number') return checkRunId(plainText(id));
    throw new FanfoldError(
      'EXPRESSION',
      `runId must give text or a number, but its value is of type ${typeOf(id)}.`,
    );
  }
}

function variablesOf(values: ValueObject, secrets?: Secrets): Variables {
  return {
    get: (name) => (name === '*' ? values : Object.hasOwn(values, name) ? values[name] : null),
    secret(name) {
      if (secrets) return secrets.get(name);
      throw new FanfoldError('EXPRESSION', '$secret cannot be read here');
    },
    async collect(pages) {
      const all: Value[][] = [];
      for await (const page of pages) all.push(page);
      return all.flat();
    },
  };
}
