import { declaredSchedules } from '../../sdk/client/declared-schedules';
import { textOf } from '../../sdk/client/source';
import { NotEnabledError } from '../../sdk/client/validate';
import type { Plan } from '../../engine/plan';
import type { Registry } from '../../nodes/registry';
import { compile, formatFinding } from '../../language/pipeline';
import type { ScheduleOptions } from '../../sdk/runs/types';
import type { PipelineSource } from '../../sdk/runs/types';
import type { Secrets } from '../../engine/item/secrets';
import { FanfoldError } from '../../platform/values/errors';
import { Webhook } from './webhook';

/** What one pipeline's `triggers` ask for. */
export interface Declaration {
  text: string;
  plan: Plan;
  schedules: ScheduleOptions[];
  /** By path. */
  webhooks: Map<string, Webhook>;
  warnings: string[];
}

/** It throws at all that is wrong and can be known without a server, so that one bad file changes nothing. */
export async function readDeclarations(
  pipelines: PipelineSource[],
  registry: Registry,
  secrets: Secrets,
  environment?: string,
): Promise<Declaration[]> {
  const declarations: Declaration[] = [];
  const holders = new Map<string, string>();
  for (const [position, pipeline] of pipelines.entries()) {
    const { text, file } = textOf(pipeline);
    const { plan, document, findings } = compile(text, registry, { environment });
    if (!plan) throw new NotEnabledError(findings, file);
    const { name, triggers = [] } = document!;
    const label = file ?? `pipeline ${position + 1}`;
    const claim = (what: string): void => {
      if (holders.has(what))
        throw new FanfoldError('USAGE', `${what} stands in ${holders.get(what)}, and again in ${label}.`);
      holders.set(what, label);
    };
    claim(`The name "${name}"`);

    const warnings = findings.map((finding) => formatFinding(finding, file));
    if (!triggers.length) warnings.push(`warning: ${label} has no triggers, so nothing starts it.`);
    const { schedules, findings: unservable } = declaredSchedules(text, document!);
    if (unservable.length) throw new NotEnabledError(unservable, file);
    for (const { id } of schedules) claim(`The schedule "${id}"`);
    const webhooks = new Map<string, Webhook>();
    for (const trigger of triggers) {
      if (trigger.type !== 'webhook') continue;
      claim(`The path ${trigger.path}`);
      webhooks.set(trigger.path, await Webhook.open(trigger, plan, secrets));
    }
    declarations.push({ text, plan, schedules, webhooks, warnings });
  }
  return declarations;
}
