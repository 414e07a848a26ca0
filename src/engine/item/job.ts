import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Pace } from '../loop/admission';
import {
  MOST_SLOTS,
  PLAN_VERSION,
  allNodes,
  isForeign,
  topLevelOf,
  type Graph,
  type LoopNode,
  type Plan,
  type PlanNode,
  type RetryPolicy,
} from '../plan';
import { itemsOf, type Scope } from '../run';
import { recordingFor, type Recording } from '../log/records';
import type { Manifest } from '../../protocol/pipeline';
import { FanfoldError } from '../../platform/values/errors';
import { Connections } from './connections';
import { PreparedNode } from './prepared-node';
import { Servers } from './servers';
import type { Services } from './services';
import { DryRun } from './dry-run';
import type { Transport } from './transport';
import type { ConsumerDefinition } from '../../nodes/define';

// Temporal takes at most 4 MB of commands from one workflow task, and 50 MB of events for one run.
const MOST_INLINE_BYTES = 16 * 1024;
const LEAST_INLINE_BYTES = 128;
const INLINE_BYTES_IN_ALL = 256 * 1024;

/** An undo that got no answer is finished by the next retry, as if a policy said so. */
const UNTIL_UNDONE = { onFail: true, onTimeout: true } as RetryPolicy;

/** A run, as this worker has it: its manifest, with each node's templates compiled on first use. */
export class Job {
  readonly plan: Plan;
  readonly connections: Connections;
  /** Absent where calls are really made. */
  readonly transport?: Transport;
  readonly servers = new Servers();
  /** A step of it may wait out an outage, or have its loop find a server's pace. */
  readonly mindsServers: boolean;
  private readonly nodes: Map<string, PlanNode>;
  private readonly prepared = new Map<string, PreparedNode>();
  private readonly keyStems = new Map<string, string>();
  private readonly paces = new Map<string, Pace>();
  private readonly recordings = new Map<string, Recording>();
  private readonly policies = new Map<string, RetryPolicy[]>();
  private readonly mostAtOnce: number;

  constructor(
    readonly services: Services,
    readonly manifest: Manifest,
  ) {
    this.plan = manifest.plan;
    if (!(this.plan.version <= PLAN_VERSION)) {
      throw new FanfoldError(
        'VERSION',
        `This run's plan has version ${String(this.plan.version)}: upgrade the worker.`,
      );
    }
    this.connections = new Connections(this.plan, services);
    const nodes = [...allNodes(topLevelOf(this.plan.outline))];
    this.nodes = new Map(nodes.map((node) => [node.name, node]));
    const mayBeHeld = ({ callKind, type }: PlanNode): boolean =>
      callKind !== undefined || services.registry.get(type)?.role === 'approval';
    this.transport = manifest.dryRun
      ? new DryRun(nodes.filter(mayBeHeld).map(({ name }) => name))
      : services.transport;
    this.notePolicies(topLevelOf(this.plan.outline), []);
    this.mindsServers = nodes.some(
      (node) =>
        this.policiesOver(node).some(({ outageMs }) => outageMs) ||
        (node.kind === 'loop' &&
          (node.policy.auto ?? typeof this.plan.sources[node.name].limits?.concurrency === 'string')),
    );
    this.mostAtOnce = Math.max(
      1,
      ...nodes.map((node) => (node.kind === 'loop' ? Math.min(node.policy.concurrency, MOST_SLOTS) : 1)),
    );
  }

  /** It is a trial that writes files, which go to a folder of their own. Those of an earlier release did not. */
  get divertsFiles(): boolean {
    if (this.manifest.limit === undefined || this.transport || this.plan.defaultRepeat !== 'auto')
      return false;
    return [...this.nodes.values()].some((node) => this.replacesFiles(node));
  }

  replacesFiles({ type }: PlanNode): boolean {
    return (
      (this.services.registry.get(type) as Partial<ConsumerDefinition> | undefined)?.batch?.replaces !==
      undefined
    );
  }

  node<Node extends PlanNode = PlanNode>(name: string): Node {
    return this.nodes.get(name) as Node;
  }

  /** The retry policies under which a node may be sent again: its own, and those of what is around it. */
  policiesOver({ name }: PlanNode): RetryPolicy[] {
    return this.policies.get(name)!;
  }

  private notePolicies(graph: Graph, outer: RetryPolicy[]): void {
    for (const node of graph) {
      // A loop's own `retry` is for reading its source.
      const own = node.kind === 'loop' ? node.policy.itemRetry : node.retry;
      const policies = own ? [...outer, own] : outer;
      this.policies.set(node.name, policies);
      if (node.kind !== 'step') this.notePolicies(node.body, policies);
      this.notePolicies(node.undo ?? [], [UNTIL_UNDONE]);
    }
  }

  prepare(node: PlanNode): PreparedNode {
    let prepared = this.prepared.get(node.name);
    if (!prepared) {
      prepared = new PreparedNode(
        node,
        this.plan.sources[node.name],
        this.services,
        this.connections,
        this.transport,
      );
      this.prepared.set(node.name, prepared);
    }
    return prepared;
  }

  /** Whether it calls a user's own activity or workflow, and nothing stands in for that. */
  callsForeign(node: PlanNode): boolean {
    return isForeign(node) && (!this.transport || this.prepare(node).definition!.foreign !== undefined);
  }

  recording(loop: LoopNode): Recording {
    let recording = this.recordings.get(loop.name);
    if (!recording) this.recordings.set(loop.name, (recording = recordingFor(this.plan, loop)));
    return recording;
  }

  /** The rate limit as this worker keeps it for a loop, however many times that runs at once as an inner one. */
  paceOf({ name }: PlanNode): Pace {
    if (!this.paces.has(name)) this.paces.set(name, { nextStartAt: 0, heldUntil: 0 });
    return this.paces.get(name)!;
  }

  /** The largest value that travels in a payload. The more that can be in flight at once, the smaller it is. */
  inlineBytes(where: 'top' | 'loop'): number {
    const share =
      INLINE_BYTES_IN_ALL / this.nodes.size / (where === 'top' ? 1 : Math.ceil(this.mostAtOnce / 4));
    return Math.floor(Math.min(MOST_INLINE_BYTES, Math.max(LEAST_INLINE_BYTES, share)));
  }

  /** What a retry does for an item belongs to the run that it repairs. What it does outside loops is its own. */
  lineageOf(scope: Scope): string {
    return itemsOf(scope).length ? this.manifest.lineage : this.manifest.execution;
  }

  /** Outside loops, the key is made of the `execution` that first sent the step. */
  idempotencyKey(node: string, scope: Scope, execution = this.manifest.execution): string {
    const items = itemsOf(scope);
    const stemOf = `${items.length ? (items[0].origin?.[0] ?? this.manifest.lineage) : execution}/${node}`;
    let key = this.keyStems.get(stemOf);
    if (!key)
      this.keyStems.set(stemOf, (key = createHash('sha256').update(stemOf).digest('hex').slice(0, 24)));
    for (const { index, origin, salt } of items) key += `-${origin?.[1] ?? index}${salt ? `.${salt}` : ''}`;
    return key;
  }
}

/** The jobs that this worker has seen lately, by the keys of their manifests. */
export class Jobs {
  private readonly cache: LRUCache<string, Job>;

  constructor(services: Services) {
    this.cache = new LRUCache({
      max: 64,
      ignoreFetchAbort: true,
      fetchMethod: async (key) => new Job(services, await services.store.read<Manifest>(key)),
    });
  }

  get(key: string): Promise<Job> {
    return this.cache.forceFetch(key);
  }
}
