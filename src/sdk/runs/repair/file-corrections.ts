import { isDeepStrictEqual } from 'node:util';
import { allNodes } from '../../../engine/plan';
import { fileError } from '../../../nodes/files/errors';
import type { Json } from '../../../platform/values/value';
import type { RunRecord } from '../history/record';
import { itemLines } from '../items';
import type { ItemFilter, ItemLine, ItemsFile } from '../types';
import { rowsOf, type ExportedRow } from './exported-rows';
import { readExport, type Export } from './items-file';

/** So many of a loop's first items show what type a column has. */
const SAMPLE_ITEMS = 100;

type Lines = Map<string, ItemLine>;

/** A loop that the file may be about. */
interface Match {
  loop: string;
  rows: ExportedRow[];
  failures: Lines;
  /** Rows that name one of its failures, and again those that have its error. */
  score: number;
}

/**
 * The items that a file changes, by `<loop>:<path>`. It was exported from the run `named`, and a retry goes on
 * from `latest`, whose own corrections an unedited cell must not undo.
 */
export async function correctionsIn(
  file: ItemsFile,
  named: RunRecord,
  latest: RunRecord,
): Promise<Record<string, Json>> {
  const exported = await readExport(file);
  if (!exported.rows.length) return {};
  const { loop, rows, failures } = await matchLoop(exported, named);
  const current = await linesAt(latest, loop, rows, latest === named ? failures : undefined);

  const items = new Map<string, Json>();
  const corrections: Record<string, Json> = {};
  for (const { place, itemFrom } of rows) {
    const where = `${exported.name}, item ${place}`;
    const now = current.get(place)?.item;
    if (now === undefined) throw fileError(where, `"${loop}" has no record of such an item.`);
    const item = itemFrom(now, failures.has(place) ? failures.get(place)!.item! : now);
    if (items.has(place) && !isDeepStrictEqual(items.get(place), item))
      throw fileError(where, 'it has two rows, which differ.');
    items.set(place, item);
    if (!isDeepStrictEqual(item, now)) corrections[`${loop}:${place}`] = item;
  }
  return corrections;
}

/** The file does not name its loop, so that is the one whose failures it fits best. */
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
      const scores = rows.map(({ place, error }) => {
        const failure = failures.get(place);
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
  return new Map([...failures, ...(await linesOf(record, loop, bounds, (place) => others.has(place)))]);
}

async function linesOf(
  record: RunRecord,
  loop: string,
  filter: ItemFilter,
  isWanted: (place: string, count: number) => boolean = () => true,
): Promise<Lines> {
  const lines: Lines = new Map();
  for await (const line of itemLines(record, loop, { ...filter, withItems: true })) {
    const place = (line.path ?? [line.index]).join('.');
    if (isWanted(place, lines.size)) lines.set(place, line);
  }
  return lines;
}
