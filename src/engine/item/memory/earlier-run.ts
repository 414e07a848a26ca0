// A run that continues another, or must not repeat it, joins its source with a table of what that one did.

import { withSorters } from '../../../platform/store/sorter';
import { FanfoldError, ALREADY_DONE } from '../../../platform/values/errors';
import type { Earlier, EarlierLoop } from '../../../protocol/pipeline';
import { endingsOf } from '../../log/endings';
import type { Source } from '../../loop/loop-record';
import { type LoopNode, type Outline, allNodes } from '../../plan';
import { SKIPPED } from '../../run';
import { mayHaveEffect } from '../../steps';
import type { Call } from '../call';
import type { Reopened } from '../reopen';
import { Identities } from './identity';
import { join, type Joined } from './join';
import { Start } from './start';
import { type Entry, rowOf, withRows } from './table';

/** What an earlier run left of a loop, which may have been renamed since. */
export function earlierLoop({ loops }: Earlier, loop: LoopNode, { graph }: Outline): EarlierLoop | undefined {
  const wasRenamed = ({ loop: old }: EarlierLoop): boolean =>
    !graph.some(({ name }) => name === old.name) &&
    old.body.some(({ name, callsOut }) => callsOut && loop.body.some((node) => node.name === name));
  return loops[loop.name] ?? Object.values(loops).findLast(wasRenamed);
}

/** What an earlier run, with all that it continued, did for each item. */
export function tableOfRun(
  { context: { job }, prepared, scope }: Call,
  { trail, names, lineage }: EarlierLoop,
): Promise<string | undefined> {
  const { store } = job.services;
  const identities = new Identities(job, prepared.node as LoopNode, scope, trail.total);
  return withSorters(store.objects.codec, async (sorter) => {
    const rows = sorter();
    for await (const { record, item, original, hasSucceeded, unfinished } of endingsOf(
      store,
      trail,
      lineage,
    )) {
      const runs = Object.fromEntries(names.map((name, position) => [name, record.runs[position]]));
      const entry: Entry = hasSucceeded
        ? { finished: { runs, resent: record.resent, committed: unfinished.committed } }
        : { unfinished };
      // A correction may have been made in the source too by now.
      for (const each of item.value === original.value ? [item] : [item, original]) {
        const identity = await identities.of({ ...each });
        if (identity) await rows.add(await rowOf(store, identity.id, identity.version, entry));
      }
    }
    return withRows(store, trail.source!.table, rows.sorted());
  });
}

/** Starts a loop whose items go on from where a table has them. */
export function goOnFrom(call: Call, source: Source, table: string | undefined): Promise<Reopened> {
  const loop = call.prepared.node as LoopNode;
  const start = new Start(call.context.job, loop, { ...source, table });
  return join(call, source, table, ({ matches }) =>
    start.build(async function* () {
      for await (const page of matches) {
        for (const match of page) {
          const { finished, unfinished } = match.entry ?? {};
          if (unfinished) start.run(match, {}, unfinished);
          if (!finished || !match.isSame) continue;
          const runs = loop.body.map(({ name }) => finished.runs[name] ?? SKIPPED);
          await start.finish(
            match,
            { index: match.index, attempts: 1, durationMs: 0, runs, resent: finished.resent },
            finished,
          );
        }
        yield start.nextPage();
      }
    }),
  );
}

/** Fails if the loop would send a write for an item that equals one for which it has, or may have, taken effect. */
export async function refuseRepeats(call: Call, source: Source, earlier: EarlierLoop): Promise<void> {
  const { remember } = (call.prepared.node as LoopNode).policy;
  const writing = earlier.loop.body
    .map((node) => ({ name: node.name, parts: [...allNodes([node])] }))
    .filter(({ parts }) => parts.some(({ callKind }) => callKind === 'write'));
  // Rows that were inserted would be there twice.
  const hasEffect = ({ finished, unfinished }: Entry): boolean =>
    (finished ?? unfinished)?.committed !== undefined ||
    writing.some(({ name, parts }) =>
      finished
        ? (finished.runs[name] ?? SKIPPED).status !== 'skipped'
        : parts.some((part) => mayHaveEffect(unfinished?.steps?.[part.name])),
    );

  const countRepeats = async ({ matches }: Joined): Promise<number> => {
    let count = 0;
    for await (const page of matches)
      count += page.filter(({ isSame, entry }) => isSame && hasEffect(entry!)).length;
    return count;
  };
  const repeated = await join(call, source, await tableOfRun(call, earlier), countRepeats, { isOfRun: true });
  if (!repeated) return;
  throw new FanfoldError(
    ALREADY_DONE,
    `the unfinished run ${earlier.id} has sent ${repeated} of these items already, so nothing was sent. ` +
      (remember
        ? 'It did not remember them. Take remember out to --continue it, or add --again to send everything anew'
        : 'Add --continue to send only the rest, or --again to send everything anew'),
  );
}
