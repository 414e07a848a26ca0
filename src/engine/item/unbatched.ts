import { createHash } from 'node:crypto';
import type { Inserted, NodeRun } from '../run';
import type { ConsumerDefinition } from '../../nodes/define';
import { isList, pagesOf } from '../../platform/values/collection';
import type { Value, ValueObject } from '../../platform/values/value';
import { commitRows } from './batch';
import type { Call } from './call';

/**
 * Commits a consumer that is in no batch. If a retry or a continuation runs a cumulative one again, rows have
 * nothing but their content to be known by: those that an earlier run committed are left out.
 */
export async function commitAlone(
  call: Call,
  { batch }: ConsumerDefinition,
  config: ValueObject,
): Promise<NodeRun> {
  const { [batch.row]: value, ...shared } = config;
  const rows = isList(value) ? value : [value];
  const { secrets } = call.prepared;
  const target = digestOf('', secrets?.hide(shared) ?? shared);
  const isTopLevel = !call.scope.parent;
  const { repair, earlier: continued } = call.context.job.manifest;
  const earlier = (isTopLevel && (repair?.inserted?.[call.node] ?? continued?.inserted?.[call.node])) || [];

  async function* fresh(): AsyncIterable<Value[]> {
    const left = await countRows(earlier);
    const isFresh = (row: Value): boolean => {
      const digest = digestOf(target, secrets?.hide(row) ?? row);
      const count = left.get(digest) ?? 0;
      if (count) left.set(digest, count - 1);
      return !count;
    };
    for await (const page of pagesOf(rows))
      yield (left.size ? page.filter(isFresh) : page).map((row) => ({ [batch.row]: row }));
  }
  const run = await commitRows(call, shared, fresh);
  if (batch.cumulative && isTopLevel)
    run.inserted = [...earlier, { target, rows: secrets?.hide(rows) ?? rows }];
  return run;
}

/** How often each row is committed by now. Each run added only what those before it had not. */
async function countRows(runs: Inserted[]): Promise<Map<string, number>> {
  const committed = new Map<string, number>();
  for (const { target, rows } of runs) {
    const counts = new Map<string, number>();
    for await (const page of pagesOf(rows)) {
      for (const digest of page.map((row) => digestOf(target, row)))
        counts.set(digest, (counts.get(digest) ?? 0) + 1);
    }
    for (const [digest, count] of counts) committed.set(digest, Math.max(count, committed.get(digest) ?? 0));
  }
  return committed;
}

function digestOf(target: string, row: Value): string {
  return createHash('sha256')
    .update(JSON.stringify([target, row]))
    .digest('base64')
    .slice(0, 16);
}
