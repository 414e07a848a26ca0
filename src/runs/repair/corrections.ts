import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Repair } from '../../protocol/pipeline';
import { findRecord } from '../../journal/journal';
import type { Store } from '../../store/store';
import { checkItem } from '../../values/check';
import { elementAt, materialize } from '../../values/collection';
import { didYouMean } from '../../values/suggest';
import type { Json, Value } from '../../values/value';
import { refusal } from './refusal';

/** Puts corrected items in the place of those that failed or did not run. */
export async function correctItems(
  store: Store,
  repair: Repair,
  corrections: Record<string, Json>,
): Promise<void> {
  for (const [place, given] of Object.entries(corrections)) {
    const { name, index } = await locate(store, repair, place);
    const { trail } = repair.loops[name];
    const record = await findRecord(store, trail.journal, index);
    if (index >= trail.total)
      throw refusal(repair.of, `"${name}" has no item ${index}: it has ${trail.total}, counted from 0.`);
    if (record && !record.error)
      throw refusal(repair.of, `item ${index} of "${name}" succeeded, so it does not run again.`);

    const source = trail.source!;
    const element = (await elementAt(source.items, index))!;
    const current = source.replaced?.[index]?.value ?? (source.keyed ? (element as Value[])[1] : element);
    const value = checkItem(given, `item ${index}`);
    if (isDeepStrictEqual(await materialize(current), value)) continue;
    const salt = createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 12);
    trail.source = { ...source, replaced: { ...source.replaced, [index]: { value, salt } } };
  }
}

async function locate(
  store: Store,
  { of, loops }: Repair,
  place: string,
): Promise<{ name: string; index: number }> {
  const names = Object.keys(loops);
  const match = /^(?:(.*):)?(\d+)$/s.exec(place);
  if (!match) throw refusal(of, `"${place}" is neither an item's index nor <loop name>:<index>.`);
  if (!names.length) throw refusal(of, 'it has no loop whose items could be corrected.');
  const index = Number(match[2]);
  const open = [];
  for (const [name, { trail }] of Object.entries(loops)) {
    const record = await findRecord(store, trail.journal, index);
    if (record ? record.error : index < trail.total) open.push(name);
  }
  if (match[1] === undefined && open.length > 1) {
    throw refusal(
      of,
      `item ${place} of several loops runs again, so say whose is meant, as in "${open[0]}:${place}".`,
    );
  }
  const name = match[1] ?? open[0] ?? names[0];
  if (!names.includes(name)) throw refusal(of, `no loop "${name}" runs again.${didYouMean(name, names)}`);
  return { name, index };
}
