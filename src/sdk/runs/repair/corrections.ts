import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { LoopNode } from '../../../engine/plan';
import type { PriorLoop } from '../../../engine/run';
import { hasInnerFailure } from '../../../engine/steps';
import { findRecord } from '../../../engine/log/journal';
import { SourceReader } from '../../../engine/log/source-reader';
import type { Store } from '../../../platform/store/store';
import { checkItem } from '../../../platform/values/check';
import { materialize } from '../../../platform/values/collection';
import { didYouMean } from '../../../platform/values/suggest';
import type { Json } from '../../../platform/values/value';
import type { Past, PastNode } from './past';
import { refusal } from './refusal';
import type { Source } from '../../../engine/loop/loop-record';
import { type Correction, disagreementIn } from './agreement';

/** An item that a path may mean. */
interface Candidate {
  outermost: PastNode;
  loop: string;
  source?: Source;
  /** Why it does not run again, if it does not. */
  obstacle?: string;
}

/** Notes corrected items in the repair of their outermost loop. They must be items that failed or did not run. */
export async function correctItems(
  store: Store,
  past: Past,
  corrections: [place: string, item: Json][],
): Promise<void> {
  const nested: Correction[] = [];
  const isNested = corrections.some(([place]) => /\d\.\d+$/.test(place));
  for (const [place, given] of corrections) {
    const { outermost, loop, path, source } = await locate(store, past, place);
    const prior = outermost.loop!;
    const value = checkItem(given, `item ${path}`);
    if (showsBytes(given))
      throw refusal(
        past.manifest.id,
        `item ${path} holds bytes, of which a correction has only a description.`,
      );
    if (past.manifest.plan.version > 1) {
      (prior.repair.values ??= {})[`${path}:${loop}`] = value;
      if (isNested && source) {
        const was = (await new SourceReader(source).at(Number(path.split('.').at(-1))))!.value;
        nested.push({
          within: outermost.node.name,
          path,
          was: await materialize(was),
          value: await materialize(value),
        });
      }
      continue;
    }
    // Version 1 has no record of its requests, so every step of a corrected item gets a new key.
    const current = (await new SourceReader(source!).at(Number(path)))!.value;
    if (isDeepStrictEqual(await materialize(current), value)) continue;
    const salt = createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 12);
    prior.trail.source = { ...source!, replaced: { ...source!.replaced, [path]: { value, salt } } };
  }
  const [outer, inner] = disagreementIn(nested) ?? [];
  if (outer) {
    const reason = `the corrections of item ${outer.path} and of its inner item ${inner!.path} disagree. Correct only one of them, or both alike.`;
    throw refusal(past.manifest.id, reason);
  }
}

function showsBytes(value: Json): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return ('sha256' in value && value.binary === true) || Object.values(value).some(showsBytes);
}

async function locate(store: Store, past: Past, place: string): Promise<Candidate & { path: string }> {
  const { id } = past.manifest;
  const [, name, written] = /^(?:(.*):)?(\d+(?:\.\d+)*)$/s.exec(place) ?? [];
  if (!written)
    throw refusal(
      id,
      `"${place}" is neither an item's index, nor a path such as 8.3, nor <loop name>:<index>.`,
    );
  const indexes = written.split('.').map(Number);
  const path = indexes.join('.');
  const loops = [...past.nodes.values()].filter(({ loop }) => loop);
  if (!loops.length) throw refusal(id, 'it has no loop whose items could be corrected.');

  const found: Candidate[] = [];
  async function follow(
    outermost: PastNode,
    node: LoopNode,
    { trail }: PriorLoop,
    depth: number,
  ): Promise<void> {
    const index = indexes[depth];
    const [so, loop] = [indexes.slice(0, depth + 1).join('.'), node.name];
    const stop = (obstacle?: string): void =>
      void found.push({ outermost, loop, source: trail.source, obstacle });
    if (index >= trail.total)
      return stop(`"${loop}" has no item ${so}: it has ${trail.total}, counted from 0.`);
    const record = await findRecord(store, trail.journal, index, { unfinished: true });
    if (record && !record.progress && !record.error && !(record.steps && hasInnerFailure(record))) {
      return stop(
        `item ${so} of "${loop}" ${record.skipped === undefined ? 'succeeded' : 'was skipped'}, so it does not run again.`,
      );
    }
    if (depth === indexes.length - 1) return stop();
    const inner = node.body
      .filter((each) => each.kind === 'loop')
      .filter((each) => record?.steps?.[each.name]?.items);
    if (!inner.length || past.manifest.plan.version === 1)
      return stop(`item ${so} of "${loop}" has no record of inner items.`);
    for (const each of inner) await follow(outermost, each, record!.steps![each.name].items!, depth + 1);
  }
  for (const outermost of loops) await follow(outermost, outermost.node as LoopNode, outermost.loop!, 0);

  const named = found.filter(
    ({ loop, outermost }) => name === undefined || name === loop || name === outermost.node.name,
  );
  if (!named.length)
    throw refusal(
      id,
      `no loop "${name}" runs again.${didYouMean(
        name,
        found.map(({ loop }) => loop),
      )}`,
    );
  const [first, second] = named.filter(({ obstacle }) => !obstacle);
  if (!first) throw refusal(id, named[0].obstacle!);
  if (second)
    throw refusal(
      id,
      `item ${path} of several loops runs again, so say whose is meant, as in "${first.loop}:${path}".`,
    );
  return { ...first, path };
}
