import type { Json, JsonObject } from '../values/value';
import type { RunRecord } from './history/record';
import { itemLines } from './items';
import { resultsOf } from './report';

/** What one node of a loop's body gave for each item that succeeded, in index order. */
export async function* valuesOf(record: RunRecord, loop: string, node: string): AsyncIterable<Json> {
  // A failed item has null in its entry, and so may one that succeeded.
  const failures = itemLines(record, loop, { status: 'failed' })[Symbol.asyncIterator]();
  let nextFailed = -1;
  for await (const entry of resultsOf(record, loop) as AsyncIterable<JsonObject>) {
    const { index } = entry._loop as { index: number };
    while (entry[node] === null && nextFailed < index) {
      const failure = await failures.next();
      nextFailed = failure.done ? Infinity : failure.value.index;
    }
    if (node in entry && nextFailed !== index) yield entry[node];
  }
}
