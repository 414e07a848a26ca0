import type { Checkpoint, Source } from '../engine/checkpoint';
import { FIRST_SAMPLES } from '../engine/live';
import { dispatchFor, type Entry } from '../engine/loop';
import { failedOutcome } from '../engine/outcome';
import { awaitSlot } from '../engine/pace';
import { keepsResults, type LoopNode } from '../engine/plan';
import { type Item, type NodeRun, type Outcome, type Scope } from '../engine/run';
import type { Interruption } from '../engine/verdict';
import type { ChunkInput, ItemResult, OpenedLoop, Place, Progress } from '../protocol/loop';
import type { NodeResult } from '../protocol/pipeline';
import type { Tries } from '../protocol/tries';
import { Ledger } from '../store/ledger';
import { packRun } from '../store/runs';
import { referenceIn } from '../store/store';
import type { Site } from './direct/call';
import { SystemClock, sleep } from './direct/clock';
import { closeLoop } from './direct/close-loop';
import { DirectHost } from './direct/host';
import { openLoop } from './direct/open-loop';
import { entriesOf } from './direct/source';
import type { Job, Jobs } from './job';
import { lostNode, nodeAttempt, unpackScope } from './node-activities';
import { runChunk } from './temporal/chunk';
import { guard, type Attempt } from './temporal/guard';

/** A workflow is handed about this much of its entries at a time. */
const ENTRY_BYTES_AT_ONCE = 64 * 1024;
/** An item that travels as a reference takes no room, but does take time to store. */
const STORED_BYTES_AT_ONCE = 16 * 1024 * 1024;

const LARGEST_SAMPLE_BYTES = 64 * 1024;

/** The activities of `runLoop`. */
export function loopActivities(jobs: Jobs) {
  return {
    async openLoop(place: Place, carried: Tries): Promise<OpenedLoop | NodeResult> {
      const job = await jobs.get(place.job);
      const { store } = job.services;
      const loop = job.node<LoopNode>(place.node);
      return guard<OpenedLoop | NodeResult>(job, carried, {
        inItem: false,
        policy: loop.retry,
        async attempt(site, tries) {
          const scope = await unpackScope(job, place);
          const opening = await openLoop(site, loop, scope);
          if ('status' in opening) return nodeAttempt(job, place, opening, tries);

          const total = opening.source.items.length;
          const inlineBytes = job.inlineBytes('loop');
          const result: OpenedLoop = {
            kind: 'opened',
            total,
            dispatch: dispatchFor(loop.policy, total),
            source: await store.pack(
              { ...opening.source, items: await store.page(opening.source.items) } as Source,
              inlineBytes,
            ),
            scope: (await store.pack(forItems(scope), inlineBytes)) as unknown as Scope,
            checkpoint: opening.checkpoint,
          };
          return { result };
        },
        lost: (failure) => lostNode(place, failure),
      });
    },

    /** A local activity. */
    async readEntries(key: string, opened: OpenedLoop, from: number): Promise<Entry[]> {
      const job = await jobs.get(key);
      const { store } = job.services;
      const entries: Entry[] = [];
      let [bytes, storedBytes] = [0, 0];
      for await (const page of entriesOf(
        store,
        await store.unpack<Source>(opened.source),
        opened.checkpoint.journal,
        from,
      )) {
        for (const entry of page) {
          const packed =
            'known' in entry
              ? entry
              : { ...entry, value: await store.pack(entry.value, job.inlineBytes('loop')) };
          entries.push(packed);
          bytes += JSON.stringify(packed).length;
          if ('value' in packed) storedBytes += referenceIn(packed.value)?.bytes ?? 0;
          if (bytes > ENTRY_BYTES_AT_ONCE || storedBytes > STORED_BYTES_AT_ONCE) return entries;
        }
      }
      return entries;
    },

    /** Runs a whole body for one item. With `retries`, Temporal repeats it as the loop's error mode says. */
    async runItem(
      place: Place,
      carried: Tries,
      { retries, waitMs }: { retries: boolean; waitMs?: number },
    ): Promise<ItemResult> {
      const job = await jobs.get(place.job);
      const { store } = job.services;
      const loop = job.node<LoopNode>(place.node);
      const item = place.scope.item!;
      const attemptOf = (outcome: Outcome): Attempt<ItemResult> => ({
        result: { kind: 'item', item, outcome },
        failure: outcome.error,
        fatal: outcome.fatal,
      });
      return guard(job, carried, {
        inItem: true,
        policy: retries ? loop.policy.itemRetry : undefined,
        async attempt(site, { made, since }) {
          const scope = { ...(await store.unpack<Scope>(place.scope)), outputs: {} };
          if (waitMs) await sleep(waitMs, site.interrupt);
          if (loop.policy.ratePerSecond) await keepPace(site, loop);
          const outcome = await new DirectHost({ ...site, bookmark: undefined }).attemptItem(
            loop,
            scope,
            made,
          );
          if (!outcome) return undefined;
          const runs = [];
          for (const [position, run] of outcome.runs.entries()) {
            const kept = isWorthStoring(job, loop, scope, position, run)
              ? run
              : { ...run, output: { result: null } };
            runs.push(await packRun(store, kept, job.inlineBytes('loop')));
          }
          return attemptOf({ ...outcome, runs, durationMs: since ? Date.now() - since : outcome.durationMs });
        },
        lost: (failure, { made }) => attemptOf(failedOutcome(loop.body, item.index, made + 1, failure)),
      });
    },

    async runChunk(input: ChunkInput): Promise<Progress> {
      return runChunk(await jobs.get(input.job), input);
    },

    /** A local activity. It moves the outcomes that a workflow has gathered from its history into the journal. */
    async saveOutcomes(
      key: string,
      node: string,
      checkpoint: Checkpoint,
      finished: [Item, Outcome][],
    ): Promise<Progress> {
      const job = await jobs.get(key);
      const { store } = job.services;
      const { fold, pace } = checkpoint;
      const ledger = await Ledger.open(
        store,
        job.node<LoopNode>(node),
        job.plan.outline.historyDetail,
        checkpoint,
      );
      for (const packed of finished) {
        const pair = await store.unpack<[Item, Outcome]>(packed);
        ledger.add(...pair);
        // What was read from the store may be large, so it is not left to pile up.
        if (pair !== packed) await ledger.checkpoint(fold, pace);
      }
      const saved = await ledger.checkpoint(fold, pace, { final: true });
      return { kind: 'progress', checkpoint: saved, inFlight: 0, reached: fold.next };
    },

    async closeLoop(
      key: string,
      node: string,
      opened: OpenedLoop,
      interruption: Interruption | undefined,
      carried: Tries,
    ): Promise<NodeResult> {
      const job = await jobs.get(key);
      const { store } = job.services;
      const scope = await store.unpack<Scope>(opened.scope);
      const place = { job: key, node, scope };
      return guard(job, carried, {
        inItem: false,
        async attempt(site, tries) {
          const closing = {
            source: await store.unpack<Source>(opened.source),
            checkpoint: opened.checkpoint,
            interruption,
          };
          const attempt = await nodeAttempt(
            job,
            place,
            await closeLoop(site, job.node<LoopNode>(node), scope, closing),
            tries,
          );
          // The loop may have failed, but closing it has not.
          return attempt && { result: attempt.result };
        },
        lost: (failure) => lostNode(place, failure),
      });
    },
  };
}

/** Spaces out the items that reach this worker together: late ones, and those of one inner loop's several workflows. */
async function keepPace({ job, interrupt }: Site, loop: LoopNode): Promise<void> {
  const clock = new SystemClock();
  const unlisten = interrupt.listen(() => clock.notify());
  await awaitSlot(job.paceOf(loop), loop.policy.ratePerSecond, clock, () => interrupt.fired).finally(
    unlisten,
  );
}

/** A large output that the loop does not keep would be stored only for the live view to pass over it. */
function isWorthStoring(
  job: Job,
  loop: LoopNode,
  { item, total }: Scope,
  position: number,
  { output }: NodeRun,
): boolean {
  if (!output || output.loop || item!.index < FIRST_SAMPLES || item!.index === total! - 1) return true;
  if (
    keepsResults(loop) ||
    job.plan.outline.historyDetail === 'full' ||
    loop.exports.includes(loop.body[position].name)
  )
    return true;
  return JSON.stringify(output.result).length <= LARGEST_SAMPLE_BYTES;
}

/** Of the loop's own input, items see only the metadata. */
function forItems(scope: Scope): Scope {
  const input = scope.input
    ?.slice(0, 1)
    .map(({ result, metadata, loop }) =>
      loop ? { result: { ...(result as object), results: null }, loop } : { result: null, metadata },
    );
  return { ...scope, input };
}
