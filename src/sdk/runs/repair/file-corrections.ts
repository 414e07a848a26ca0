import { isDeepStrictEqual } from 'node:util';
import { allNodes } from '../../../engine/plan';
import { fileError } from '../../../nodes/files/errors';
import type { Json } from '../../../platform/values/value';
import type { RunRecord } from '../history/record';
import { linesWithInside } from '../failures-inside';
import type { ItemFilter, ItemLine } from '../item-lines';
import type { ItemsFile } from '../types';
import { refIn, rowsOf, type ExportedRow } from './exported-rows';
import { readExport, type Export } from './items-file';
import { itemRef, refPrefix } from '../item-ref';

/** So many of a loop's first items show what type a column has. */
const SAMPLE_ITEMS = 100;

type Lines = Map<string, ItemLine>;

/** A loop that the file may be about. */
interface Match {
  loop: string;
  rows: ExportedRow[];
  failures: Lines;
  /** Rows that name one of its failures, again those that have its error, and most of all its `itemRef`. */
  score: number;
}

/** A run and its retries. */
interface Rounds {
  named: RunRecord;
  latest: RunRecord;
  rounds(): AsyncIterable<RunRecord>;
}

export interface FileCorrections {
  /** The items that the file changes, by `<loop>:<path>`. */
  corrections: Record<string, Json>;
  /** How many rows name an item that has succeeded since. */
  passedOver: number;
}

/** A retry goes on from the `latest` round, whose own corrections an unedited cell of an earlier one must not undo. */
export async function correctionsIn(file: ItemsFile, line: Rounds): Promise<FileCorrections> {
  const { latest } = line;
  const whole = await readExport(file);
  const items = new Map<string, Json>();
  const found: FileCorrections = { corrections: {}, passedOver: 0 };
  for (const [round, exported] of await byRound(whole, line)) {
    const { loop, rows, failures } = await matchLoop(exported, round);
    const current = await linesAt(latest, loop, rows, round.id === latest.id ? failures : undefined);
    for (const { place, ref, itemFrom } of rows) {
      const where = `${whole.name}, item ${place}`;
      if (ref && ref !== itemRef(round.history.runId, loop, place))
        throw fileError(
          where,
          `its \`itemRef\` is not that of this item of "${loop}". Sort or move only whole rows.`,
        );
      const { item: now, status, failedInside } = current.get(place) ?? {};
      if (now === undefined) throw fileError(where, `"${loop}" has no record of such an item.`);
      if (failures.has(place) && status !== 'failed' && status !== 'interrupted' && !failedInside) {
        found.passedOver++;
        continue;
      }
      const item = itemFrom(now, failures.has(place) ? failures.get(place)!.item! : now);
      const name = `${loop}:${place}`;
      if (items.has(name) && !isDeepStrictEqual(items.get(name), item))
        throw fileError(where, 'it has two rows, which differ.');
      items.set(name, item);
      if (!isDeepStrictEqual(item, now)) found.corrections[name] = item;
    }
  }
  return found;
}

/** The rows by the run that they were exported from. Those that do not say go with the first that does. */
async function byRound(file: Export, line: Rounds): Promise<Map<RunRecord, Export>> {
  const known = new Map<string, RunRecord>();
  for await (const round of line.rounds()) known.set(refPrefix(round.history.runId), round);
  const origins = file.rows.map((row, at) => {
    const ref = refIn(row);
    const round = ref === undefined ? undefined : known.get(ref.slice(0, ref.indexOf('-') + 1));
    if (ref === undefined || round) return round;
    const reason = `it was exported from another run, and names no item of "${line.named.id}" or of its retries.`;
    throw fileError(`${file.name}, row ${at + 1}`, reason);
  });
  const usual = origins.find(Boolean) ?? line.named;
  const parts = new Map<RunRecord, Export>();
  for (const [at, row] of file.rows.entries()) {
    const round = origins[at] ?? usual;
    if (!parts.has(round)) parts.set(round, { ...file, rows: [] });
    parts.get(round)!.rows.push(row);
  }
  return parts;
}

/** The loop whose failures the file fits best. */
async function matchLoop(file: Export, record: RunRecord): Promise<Match> {
  const matches: Match[] = [];
  let fault: unknown;
  for (const { kind, name: loop } of allNodes(record.outline.graph)) {
    if (kind !== 'loop') continue;
    const failures = await linesOf(record, loop, { status: 'failed' });
    if (!failures.size) continue;
    const first = await linesOf(record, loop, { through: SAMPLE_ITEMS }, (_, count) => count < SAMPLE_ITEMS);
    const items = [...failures.values(), ...first.values()].map(({ item }) => item ?? null);
    try {
      const rows = rowsOf(file, items);
      const scores = rows.map(({ place, error, ref }) => {
        const failure = failures.get(place);
        if (ref && ref === failure?.itemRef) return 4;
        return failure ? (error && failure.error!.endsWith(error) ? 2 : 1) : 0;
      });
      matches.push({ loop, rows, failures, score: scores.reduce<number>((a, b) => a + b, 0) });
    } catch (error) {
      fault = error;
    }
  }
  const [best, second] = matches.sort((a, b) => b.score - a.score);
  if (!best) throw fault ?? fileError(file.name, `no item of "${record.id}" has failed.`);
  if (second?.score === best.score) {
    const both = `"${best.loop}" and "${second.loop}"`;
    throw fileError(file.name, `its rows fit ${both} equally. Keep its \`error\` column, or use --set-item.`);
  }
  return best;
}

/** Most rows are failures, which are quick to find. The others have succeeded since the export. */
async function linesAt(record: RunRecord, loop: string, rows: ExportedRow[], known?: Lines): Promise<Lines> {
  const failures = known ?? (await linesOf(record, loop, { status: 'failed' }));
  const others = new Set(rows.map(({ place }) => place).filter((place) => !failures.has(place)));
  if (!others.size) return failures;
  const outermost = [...others].map((place) => parseInt(place)).sort((a, b) => a - b);
  const bounds = { from: outermost[0], through: outermost.at(-1) };
  const wanted = (filter: ItemFilter): Promise<Lines> =>
    linesOf(record, loop, filter, (place) => others.has(place));
  return new Map([
    ...failures,
    ...(await wanted(bounds)),
    ...(await wanted({ ...bounds, status: 'interrupted' })),
  ]);
}

async function linesOf(
  record: RunRecord,
  loop: string,
  filter: ItemFilter,
  isWanted: (place: string, count: number) => boolean = () => true,
): Promise<Lines> {
  const lines: Lines = new Map();
  for await (const line of linesWithInside(record, loop, { ...filter, withItems: true, inside: true })) {
    const place = (line.path ?? [line.index]).join('.');
    if (isWanted(place, lines.size)) lines.set(place, line);
  }
  return lines;
}
