import { memoryKeepers } from './keepers';
import { randomUUID } from 'node:crypto';
import { Holds } from '../../src/engine/loop/admission';
import { firstCheckpoint } from '../../src/engine/loop/checkpoint';
import { spansIn } from '../../src/engine/loop/fold';
import type { LoopNode } from '../../src/engine/plan';
import { subtract, union } from '../../src/engine/loop/ranges';
import { CheckpointWriter, mergeCheckpoints } from '../../src/engine/log/checkpoint-writer';
import type { Registry } from '../../src/nodes/registry';
import { compile } from '../../src/language/pipeline';
import { repairRequest } from '../../src/sdk/client/retry';
import type { RetryOptions } from '../../src/sdk/runs/types';
import { closeLoop } from '../../src/engine/item/close-loop';
import { DirectHost } from '../../src/engine/item/host';
import { Interrupt } from '../../src/engine/item/interrupt';
import { Job } from '../../src/engine/item/job';
import { DirectLoop } from '../../src/engine/item/direct-loop';
import { openLoop } from '../../src/engine/item/open-loop';
import { readWork } from '../../src/engine/item/per-item';
import { Secrets } from '../../src/engine/item/secrets';
import type { Store } from '../../src/platform/store/store';

/** A pipeline of one loop and its chain of retries, run as chunks are but without Temporal. */
export class Chain {
  run: any;
  private manifest: any;
  private worker?: { interrupt: Interrupt; isDead: boolean };
  private isStopped = false;
  readonly keepers = memoryKeepers();

  constructor(
    private readonly store: Store,
    private readonly registry: Registry,
  ) {}

  start(document: object, options?: { limit?: number; again?: boolean }) {
    return this.execute({ pipeline: JSON.stringify(document), ...options });
  }

  async retry(options: RetryOptions = {}) {
    const { store, manifest, run } = this;
    const recorded = { runs: await store.pack([run], 0), report: {} };
    const history = { endedAt: new Date(), recorded, ended: new Map([['Each', run]]) };
    const record: any = { id: manifest.id, store, history, manifest: async () => manifest };
    const { pipeline, repair } = await repairRequest(record, this.registry, options);
    return this.execute({ pipeline, repair: await store.unpack(await store.pack(repair, 0)) });
  }

  /** All that it has not published is lost. */
  crash() {
    this.worker!.isDead = true;
    this.worker!.interrupt.fire();
  }

  stop() {
    this.isStopped = true;
    this.worker!.interrupt.fire();
  }

  private async execute({ pipeline, repair, limit, again }: any) {
    const { store, registry } = this;
    const { plan, findings } = compile(pipeline, registry, repair);
    if (!plan) throw new Error(JSON.stringify(findings));
    const execution = randomUUID();
    this.manifest = {
      id: 'run',
      execution,
      startedAt: new Date().toISOString(),
      lineage: repair?.lineage ?? execution,
      pipeline,
      plan,
      input: null,
      repair,
      limit,
      again,
    };
    this.isStopped = false;
    const services: any = {
      store,
      registry,
      environment: { keepers: this.keepers },
      isOpen: async () => false,
      secrets: new Secrets(new Map([['KEY', randomUUID()]])),
    };
    const job = new Job(services, this.manifest);
    const [loop, scope] = [plan.outline.graph[0] as LoopNode, { outputs: {} }];
    const idle = { job, interrupt: new Interrupt(), holds: new Holds() };
    const opening: any = await openLoop(idle, loop, scope);
    if (opening.status) return (this.run = opening);
    const { source, leftOut = [] } = opening;
    let { checkpoint } = opening;

    do {
      const worker = (this.worker = { interrupt: new Interrupt(), isDead: false });
      const context = { ...idle, interrupt: worker.interrupt };
      const host = new DirectHost(context);
      let published = firstCheckpoint();
      const slots = loop.policy.concurrency;
      const items = new DirectLoop(context, loop, {
        ...{
          scope,
          total: source.items.length,
          pace: published.pace,
          allowance: { slots, window: 2 * slots },
        },
        writer: await CheckpointWriter.open(store, loop, job.recording(loop), published),
        runner: host,
        makesClaims: true,
        hasMore: () => false,
        publish: (latest) => void (worker.isDead || (published = latest)),
      });
      const ranges = subtract([[0, source.items.length]], union(spansIn(checkpoint.fold), leftOut));
      await items.run(() =>
        items.driver.run(readWork(job, loop, { scope, source }, ranges, checkpoint.journal)),
      );
      if (!worker.isDead) published = await items.checkpoint({ final: true });
      checkpoint = await mergeCheckpoints(store, loop, checkpoint, published);
    } while (this.worker.isDead && !this.isStopped);

    const interruption = this.isStopped ? { cause: 'stop' as const, afterMs: 0 } : undefined;
    this.run = await closeLoop(idle, loop, scope, { source, checkpoint, leftOut, interruption });
    return this.run.output.result;
  }
}
