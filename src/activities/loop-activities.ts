import type { Checkpoint } from '../engine/loop/checkpoint';
import { dispatchFor, type Work } from '../engine/loop/driver';
import type { JournalState, Source } from '../engine/loop/loop-record';
import type { LoopNode } from '../engine/plan';
import type { Range } from '../engine/loop/ranges';
import type { Item, Outcome, Scope } from '../engine/run';
import type { Interruption } from '../engine/loop/verdict';
import { CheckpointWriter, mergeCheckpoints } from '../engine/log/checkpoint-writer';
import type { Merged, NodeTask, OpenedLoop, Progress } from '../protocol/loop';
import type { NodeResult } from '../protocol/pipeline';
import type { Tries } from '../protocol/tries';
import { closeLoop } from '../engine/item/close-loop';
import type { Jobs } from '../engine/item/job';
import { openLoop } from '../engine/item/open-loop';
import { readWork } from '../engine/item/per-item';
import { referenceIn } from '../platform/store/store';
import { guard } from './guard';
import { lostNode, nodeAttempt, unpackScope } from './node-activities';
import { packSteps } from './pack-run';

type LoopName = Pick<NodeTask, 'job' | 'node'>;

/** A workflow is handed about this much of its work at a time. */
const WORK_BYTES_AT_ONCE = 64 * 1024;
/** An item that travels as a reference takes no room, but does take time to store. */
const STORED_BYTES_AT_ONCE = 16 * 1024 * 1024;

/** The activities that keep a loop's books: its source, its journal and its End. */
export function loopActivities(jobs: Jobs) {
  /** The first of the work in some ranges, with its values packed. */
  async function readPage(
    { job: key, node }: LoopName,
    opened: Omit<OpenedLoop, 'checkpoint'>,
    ranges: Range[],
    journal: JournalState,
  ): Promise<Work[]> {
    const job = await jobs.get(key);
    const { store } = job.services;
    const inlineBytes = job.inlineBytes('loop');
    const read = {
      scope: await store.unpack<Scope>(opened.scope),
      source: await store.unpack<Source>(opened.source),
    };
    const page: Work[] = [];
    let [bytes, storedBytes] = [0, 0];
    for await (const pending of readWork(job, job.node(node), read, ranges, journal)) {
      for (const work of pending) {
        const packed =
          'known' in work
            ? work
            : {
                ...work,
                value: await store.pack(work.value, inlineBytes),
                previous:
                  work.previous && ((await store.pack(work.previous, inlineBytes)) as Item['previous']),
                steps: await packSteps(store, work.steps, inlineBytes),
              };
        page.push(packed);
        bytes += JSON.stringify(packed).length;
        if ('value' in packed) storedBytes += referenceIn(packed.value)?.bytes ?? 0;
        if (bytes > WORK_BYTES_AT_ONCE || storedBytes > STORED_BYTES_AT_ONCE) return page;
      }
    }
    return page;
  }

  return {
    async openLoop(task: NodeTask, carried: Tries): Promise<OpenedLoop | NodeResult> {
      const job = await jobs.get(task.job);
      const { store } = job.services;
      const loop = job.node<LoopNode>(task.node);
      return guard<OpenedLoop | NodeResult>(job, task, carried, {
        inItem: false,
        policy: loop.retry,
        async attempt(context, tries) {
          const scope = await unpackScope(job, task);
          const opening = await openLoop(context, loop, scope, context.log.item.steps?.[loop.name]);
          // The outer item's workflow has that record already.
          context.log.item.steps = undefined;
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
            scope: (await store.pack(
              { ...forItems(scope), isAuto: opening.limits.auto },
              inlineBytes,
            )) as unknown as Scope,
            checkpoint: opening.checkpoint,
            limits: opening.limits,
            leftOut: opening.leftOut,
            removedFrom: opening.source.removedFrom,
          };
          return { result };
        },
        lost: (failure) => lostNode(task, failure),
      });
    },

    /** A local activity. */
    readWork: readPage,

    /** A local activity. It moves the records that a workflow has gathered from its history into a journal. */
    async saveOutcomes(
      key: string,
      node: string,
      checkpoint: Checkpoint,
      records: [Item, Outcome?][],
    ): Promise<Progress> {
      const job = await jobs.get(key);
      const { store } = job.services;
      const { fold, pace } = checkpoint;
      const loop = job.node<LoopNode>(node);
      const writer = await CheckpointWriter.open(store, loop, job.recording(loop), checkpoint);
      for (const packed of records) {
        const record = await store.unpack<[Item, Outcome?]>(packed);
        writer.add(...record);
        // What was read from the store may be large, so it is not left to pile up.
        if (record !== packed) await writer.checkpoint(fold, pace);
      }
      const saved = await writer.checkpoint(fold, pace, { final: true });
      return { kind: 'progress', checkpoint: saved, inFlight: 0, reached: fold.next };
    },

    /** A local activity. */
    async mergeLane({ job: key, node }: LoopName, whole: Checkpoint, part: Checkpoint): Promise<Merged> {
      const job = await jobs.get(key);
      return {
        kind: 'merged',
        checkpoint: await mergeCheckpoints(job.services.store, job.node(node), whole, part),
      };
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
      return guard(job, task, carried, {
        inItem: false,
        async attempt(context, tries) {
          const closing = {
            source: await store.unpack<Source>(opened.source),
            checkpoint: opened.checkpoint,
            leftOut: opened.leftOut,
            interruption: interruption ?? undefined,
          };
          const run = await closeLoop(
            { ...context, log: undefined },
            job.node<LoopNode>(node),
            scope,
            closing,
          );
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
