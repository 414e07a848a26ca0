import { view, type Collection } from '../../platform/values/collection';
import { LIMITS } from '../../platform/values/limits';
import { andThen, type Awaitable, type List, type Value } from '../../platform/values/value';
import { COST, type Evaluation } from './evaluation';
import { limitFault } from './fault';

/*
 * The ways to pass over a list. They are synchronous for an array and page by page for a Collection, so what is
 * built on them is written once.
 */

export const PAGE_LENGTH = 8192;
const LONGEST_EAGER_RANGE = 100_000;

/** Gives true to end the pass. */
export type Visit = (element: Value, index: number) => Awaitable<unknown>;

function scanPage(
  run: Evaluation,
  page: Value[],
  offset: number,
  visit: Visit,
  from = 0,
): Awaitable<boolean> {
  for (let at = from; at < page.length; at++) {
    run.spend(COST.visit);
    const done = visit(page[at], offset + at);
    if (done === true) return true;
    if (done instanceof Promise)
      return done.then((ready) => ready === true || scanPage(run, page, offset, visit, at + 1));
  }
  return false;
}

async function scanPages(run: Evaluation, list: Collection, visit: Visit): Promise<boolean> {
  let offset = 0;
  for await (const page of list.pages()) {
    if (await scanPage(run, page, offset, visit)) return true;
    offset += page.length;
  }
  return false;
}

/** Visits the elements in order, and tells whether a visit ended the pass. */
export function scan(run: Evaluation, list: List, visit: Visit): Awaitable<boolean> {
  return Array.isArray(list) ? scanPage(run, list, 0, visit) : scanPages(run, list, visit);
}

/** The list of what `convert` gives for each element. Undefined drops the element. */
export function transform(
  run: Evaluation,
  list: List,
  convert: (element: Value, index: number) => Awaitable<Value | undefined>,
): Awaitable<List> {
  // Paying first refuses a hopeless list before anything is written to the store.
  run.spend(COST.allocate + list.length * COST.keep);
  const convertPage = (page: Value[], offset: number): Awaitable<Value[]> => {
    const kept: Value[] = [];
    const keep = (value: Value | undefined): unknown => value !== undefined && kept.push(value);
    const done = scanPage(run, page, offset, (element, index) => andThen(convert(element, index), keep));
    return andThen(done, () => kept);
  };
  if (Array.isArray(list)) return convertPage(list, 0);
  return run.variables.collect(
    (async function* () {
      let offset = 0;
      for await (const page of list.pages()) {
        yield await convertPage(page, offset);
        offset += page.length;
      }
    })(),
  );
}

/** The elements in a new array, for work that needs them all at once. */
export function load(run: Evaluation, list: List): Awaitable<Value[]> {
  run.spend(COST.allocate + list.length * COST.keep);
  if (Array.isArray(list)) return list.slice();
  const elements: Value[] = [];
  return scanPages(run, list, (element) => elements.push(element)).then(() => elements);
}

/** The parts, end to end. `read` gives the pages of a part that is a Collection. */
export function concatenate(
  run: Evaluation,
  parts: List[],
  read: (part: Collection) => AsyncIterable<Value[]> = (part) => part.pages(),
): Awaitable<List> {
  for (const part of parts) run.spend(COST.visit + part.length * COST.keep);
  if (parts.every((part) => Array.isArray(part))) return ([] as Value[]).concat(...parts);
  return run.variables.collect(
    (async function* () {
      for (const part of parts) yield* Array.isArray(part) ? [part] : read(part);
    })(),
  );
}

/** The whole numbers from `first` to `last`, both included. */
export function range(run: Evaluation, first: number, last: number): List {
  const length = Math.max(0, last - first + 1);
  const numbers = (start: number, count: number): number[] => {
    const page = new Array<number>(count);
    for (let at = 0; at < count; at++) page[at] = first + start + at;
    return page;
  };
  if (length <= LONGEST_EAGER_RANGE) {
    run.spend(COST.allocate + length * COST.visit);
    return numbers(0, length);
  }
  if (length > LIMITS.loopItems)
    throw limitFault(`the range is past the limit of ${LIMITS.loopItems.toLocaleString('en-US')} items`);
  return view(length, async function* (start) {
    for (let at = start; at < length; at += PAGE_LENGTH)
      yield numbers(at, Math.min(PAGE_LENGTH, length - at));
  });
}
