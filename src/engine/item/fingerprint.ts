import { createHash } from 'node:crypto';
import { allNodes, type PlanNode } from '../plan';
import { itemsOf, type Output, type Scope } from '../run';
import { stepRecord } from '../steps';
import { isTemplate } from '../../language/expressions/template';
import { isObject, materialize } from '../../platform/values/collection';
import type { Json, JsonObject, Value } from '../../platform/values/value';
import type { Job } from './job';
import type { Surroundings } from './surroundings';
import { ScopeVariables, inputOf } from './variables';

// A step keeps its idempotency key through a correction only if its request is the same. To tell, its config is
// evaluated once more, with all that differs from run to run held still: secrets, the time and `$execution`.

const STILL_TIME = '2000-01-01T00:00:00.000Z';
const VARIES = /\bnow\(\s*\)|"now":|\$execution\b/;

class StillVariables extends ScopeVariables {
  override secret(name: string): string {
    return name;
  }

  override get(name: string): Value {
    return name === 'execution' ? { startedAt: STILL_TIME } : super.get(name);
  }
}

function withStillTime(template: Json): Json {
  if (typeof template === 'string') return template.replace(/\bnow\(\s*\)/g, '$execution.startedAt');
  const still = (_: string, part: Json): Json =>
    isObject(part) && Object.keys(part).join() === 'now' ? STILL_TIME : part;
  return JSON.parse(JSON.stringify(template), still) as Json;
}

class Request {
  /** A template could not be evaluated, as one over a response cannot. */
  isIncomplete = false;

  constructor(private readonly job: Job) {}

  async config(node: PlanNode, scope: Scope): Promise<JsonObject> {
    const prepared = this.job.prepare(node);
    const { collect } = this.job.services.store;
    const still = await this.stillScope(node, scope);
    const variables = new StillVariables(this.job, still, prepared.source, node.reads, { collect });
    const evaluate = async (part: Json): Promise<Json> => {
      if (isTemplate(part)) {
        try {
          return await materialize(await prepared.template(withStillTime(part)).evaluate(variables));
        } catch {
          this.isIncomplete = true;
          return null;
        }
      }
      if (typeof part !== 'object' || part === null) return part;
      const members: [string, Json][] = [];
      for (const [key, member] of Object.entries(part)) members.push([key, await evaluate(member)]);
      return Array.isArray(part) ? members.map(([, member]) => member) : Object.fromEntries(members);
    };
    const config = (await evaluate(prepared.source.config)) as JsonObject;
    if (prepared.definition?.usesInput)
      config.$input = await materialize(inputOf(this.job, still)[0]?.result ?? null);
    if (prepared.scriptReferences.length)
      config.$variables = await variables.named(prepared.scriptReferences);
    return config;
  }

  /** The time may come by way of an earlier node, whose output is then held still too. */
  private async stillScope(node: PlanNode, scope: Scope): Promise<Scope> {
    const still = new Map<Output, Output>();
    const outputs = { ...scope.outputs };
    for (const [name, output] of Object.entries(scope.outputs)) {
      const isRead = node.reads.includes(name) || scope.input?.includes(output);
      if (!isRead || output.error || !this.varies(name, scope)) continue;
      const { [name]: _, ...earlier } = scope.outputs;
      const config = await this.config(this.job.node(name), { ...scope, outputs: earlier, input: undefined });
      still.set(output, (outputs[name] = { result: 'value' in config ? config.value : config }));
    }
    if (!still.size) return scope;
    return { ...scope, outputs, input: scope.input?.map((output) => still.get(output) ?? output) };
  }

  private varies(name: string, scope: Scope): boolean {
    const node = this.job.node(name) as PlanNode | undefined;
    if (node?.kind !== 'step' || !node.quick || node.batch) return false;
    const { config, uses } = this.job.plan.sources[name];
    // What it read must be at hand, or a real change in that would go unseen.
    if (uses.includes('input') || !node.reads.every((read) => isInScope(read, scope))) return false;
    return VARIES.test(JSON.stringify(config)) || node.reads.some((read) => this.varies(read, scope));
  }
}

function isInScope(name: string, scope: Scope | undefined): boolean {
  return scope !== undefined && (name in scope.outputs || isInScope(name, scope.parent));
}

/** A hash of what a step or a transaction sends. */
export async function fingerprint(job: Job, node: PlanNode, scope: Scope): Promise<string> {
  const request = new Request(job);
  const parts: Json[] = [];
  for (const part of allNodes([{ ...node, undo: undefined }])) parts.push(await request.config(part, scope));
  // The statements of a transaction depend on each other's results, so any change to the item may change them.
  if (node.kind !== 'step' && (request.isIncomplete || node.body.some(({ kind }) => kind === 'loop')))
    parts.push(await materialize(itemsOf(scope).map(({ value }) => value)));
  const sorted = (_: string, part: Json): Json =>
    isObject(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part;
  return createHash('sha256').update(JSON.stringify(parts, sorted)).digest('base64url').slice(0, 16);
}

/** Brings the record of an item's steps up to date. An item that simply succeeds never needs it. */
export async function recordRequests({ job, memory }: Surroundings): Promise<void> {
  for (const [node, scope] of memory?.unrecorded.splice(0) ?? []) {
    stepRecord(memory!.item, node.name).request = await fingerprint(job, node, scope);
  }
}
