import type { ItemLine, Run } from '../../../sdk/client';
import { FanfoldError, UNKNOWN_OUTCOME } from '../../../platform/values/errors';
import type { ItemRound } from '../api';
import { itemView } from './item-view';

type RunOf = (id: string) => Promise<Run>;

/** Temporal may have let go of an old run, and a corrected pipeline may have other loops. */
function unlessGone(error: unknown): undefined {
  if (error instanceof FanfoldError && error.code === 'NOT_FOUND') return undefined;
  throw error;
}

/** A run, and then those that it repairs or those that repair it. */
async function runsFrom(runOf: RunOf, id: string | undefined, link: 'retryOf' | 'retriedBy'): Promise<Run[]> {
  const run = id === undefined ? undefined : await runOf(id).catch(unlessGone);
  return run ? [run, ...(await runsFrom(runOf, (await run.report())[link], link))] : [];
}

/** A retry carries over the record of an item that it does not run, down to the time that it took. */
function traceOf({ status, durationMs, attemptCount, error }: ItemLine): string {
  return JSON.stringify([status, durationMs, attemptCount, error]);
}

/** Whether a retry must have run a failed item, which may then have failed in the same way and in as many milliseconds. */
async function hasRetried(run: Run, loop: string, { index, status, code }: ItemLine): Promise<boolean> {
  const repair = (await run.repairs()).get(loop);
  if (!repair || status !== 'failed' || (code === UNKNOWN_OUTCOME && !repair.unknown)) return false;
  const isChosen = (repair.only?.includes(`${index}`) ?? true) && (repair.codes?.includes(code!) ?? true);
  return isChosen && (await run.report()).nodes[loop].status === 'completed_with_errors';
}

/** Each as `<loop name>:<path>`. */
async function correctedIn(run: Run): Promise<string[]> {
  return [...(await run.repairs()).values()]
    .flatMap(({ values = {} }) => Object.keys(values))
    .map((place) => place.replace(/^([\d.]+):(.*)$/s, '$2:$1'));
}

/** The runs of a line of retries in which an item ran, the first one first. */
export async function itemHistory(
  runOf: RunOf,
  id: string,
  loop: string,
  path: number[],
): Promise<ItemRound[]> {
  const earlier = await runsFrom(runOf, id, 'retryOf');
  const [, ...later] = await runsFrom(runOf, id, 'retriedBy');
  const rounds: ItemRound[] = [];
  for (const run of [...earlier.reverse(), ...later]) {
    const { line, steps = [] } = (await itemView(run, loop, path).catch(unlessGone)) ?? {};
    const last = rounds.at(-1);
    if (!line) continue;
    if (last && traceOf(last.line) === traceOf(line) && !(await hasRetried(run, loop, line))) continue;
    const isCorrected = (await correctedIn(run)).includes(`${loop}:${path.join('.')}`);
    rounds.push({ run: run.id, line, steps, isCorrected });
  }
  return rounds;
}

/** The places of the items that this run, or one that it repairs, was given corrections for. */
export async function correctedUpTo(runOf: RunOf, id: string): Promise<string[]> {
  const runs = await runsFrom(runOf, id, 'retryOf');
  return (await Promise.all(runs.map(correctedIn))).flat();
}
