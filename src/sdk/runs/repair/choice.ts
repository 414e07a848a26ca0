import { readJournal } from '../../../engine/log/journal';
import { Repairs } from '../../../engine/log/repair';
import type { Store } from '../../../platform/store/store';
import type { RetryOptions } from '../types';
import type { Past, PastNode } from './past';
import { refusal } from './refusal';

/** Notes in each loop of the past what the retry asks of its items, and whether any of them then runs. */
export async function chooseItems(
  store: Store,
  past: Past,
  { only, codes, unknown, changed, pipeline }: RetryOptions,
): Promise<void> {
  const { id } = past.manifest;
  const loops = [...past.nodes.values()].filter(({ loop }) => loop);

  const unmatched = new Set(only?.map(String));

  for (const was of loops) {
    const { repair, trail } = was.loop!;
    Object.assign(repair, {
      unknown,
      changed,
      codes: codes?.length ? codes : undefined,
      corrected: pipeline ? true : undefined,
    });
    if (only?.length) {
      repair.only = [];
      for (const [given, paths] of await pathsFor(store, past, was, only.map(String))) {
        if (!(await new Repairs({ ...repair, only: paths }).runsAny(store, trail.journal))) continue;
        repair.only.push(...paths);
        unmatched.delete(given);
      }
    }
    was.loop!.hasRepairs = await new Repairs(repair).runsAny(store, trail.journal);
  }
  for (const given of unmatched) throw refusal(id, `"${given}" names no failed item that would run again.`);
}

/** In a loop with keys, each is a key if any item has it, and otherwise an index or `<loop name>:<index>`. */
async function pathsFor(
  store: Store,
  past: Past,
  { node, loop }: PastNode,
  only: string[],
): Promise<Map<string, string[]>> {
  const paths = new Map(only.map((given): [string, string[]] => [given, []]));
  if (past.manifest.plan.sources[node.name].perItem?.itemKey !== undefined) {
    for await (const records of readJournal(store, loop!.trail.journal, { unfinished: true })) {
      for (const { key, index } of records) if (key !== undefined) paths.get(key)?.push(`${index}`);
    }
  }
  for (const [given, found] of paths) {
    const path = given.startsWith(`${node.name}:`) ? given.slice(node.name.length + 1) : given;
    if (!found.length && /^\d+(\.\d+)*$/.test(path)) found.push(path);
  }
  return paths;
}
