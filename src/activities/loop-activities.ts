import type { Checkpoint, Source } from '../engine/checkpoint';
import { dispatchFor, type Entry } from '../engine/loop';
import type { LoopNode } from '../engine/plan';
import type { Item, Outcome, Scope } from '../engine/run';
import type { Interruption } from '../engine/verdict';
import type { OpenedLoop, NodeTask, Progress } from '../protocol/loop';
import type { NodeResult } from '../protocol/pipeline';
import type { Tries } from '../protocol/tries';
import { CheckpointWriter } from '../journal/checkpoint-writer';
import { referenceIn } from '../store/store';
import { closeLoop } from '../runtime/close-loop';
import { openLoop } from '../runtime/open-loop';
import { entriesOf } from '../runtime/source';
import type { Jobs } from '../runtime/job';
import { lostNode, nodeAttempt, unpackScope } from './node-activities';
import { guard } from './guard';

/** A workflow is handed about this much of its entries at a time. */
const ENTRY_BYTES_AT_ONCE = 64 * 1024;
/** An item that travels as a reference takes no room, but does take time to store. */
const STORED_BYTES_AT_ONCE = 16 * 1024 * 1024;

/** The activities that keep a loop's books: its source, its journal and its End. */
export function loopActivities(jobs: Jobs) {
  return {
    async openLoop(task: NodeTask, carried: Tries): Promise<OpenedLoop | NodeResult> {
      const job = await jobs.get(task.job);
      const { store } = job.services;
      const loop = job.node<LoopNode>(task.node);
      return guard<OpenedLoop | NodeResult>(job, carried, {
        inItem: false,
        policy: loop.retry,
        async attempt(site, tries) {
          const scope = await unpackScope(job, task);
          const opening = await openLoop(site, loop, scope);
          if ('status' in opening) return nodeAttempt(job, task, opening, tries);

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
        lost: (failure) => lostNode(task, failure),
      });
    },

    /** A local activity. */
    async readEntries(key: string, opened: OpenedLoop, from: number): Promise<Entry[]> {
      const job = await jobs.get(key);
      const { store } = job.services;
      const entries: Entry[] = [];
      let [bytes, storedBytes] = [0, 0];
      const source = await store.unpack<Source>(opened.source);
      for await (const page of entriesOf(store, source, opened.checkpoint.journal, from)) {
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
      const writer = await CheckpointWriter.open(
        store,
        job.node<LoopNode>(node),
        job.plan.outline.historyDetail,
        checkpoint,
      );
      for (const packed of finished) {
        const pair = await store.unpack<[Item, Outcome]>(packed);
        writer.add(...pair);
        // What was read from the store may be large, so it is not left to pile up.
        if (pair !== packed) await writer.checkpoint(fold, pace);
      }
      const saved = await writer.checkpoint(fold, pace, { final: true });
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
      const task = { job: key, node, scope };
      return guard(job, carried, {
        inItem: false,
        async attempt(site, tries) {
          const closing = {
            source: await store.unpack<Source>(opened.source),
            checkpoint: opened.checkpoint,
            interruption,
          };
          const run = await closeLoop(site, job.node<LoopNode>(node), scope, closing);
          const attempt = await nodeAttempt(job, task, run, tries);
          // The loop may have failed, but closing it has not.
          return attempt && { result: attempt.result };
        },
        lost: (failure) => lostNode(task, failure),
      });
    },
  };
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
