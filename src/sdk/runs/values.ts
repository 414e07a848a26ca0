import type { Json, JsonObject } from '../../platform/values/value';
import type { RunRecord } from './history/record';
import { resultsOf } from './report';

/** What one node of a loop's body gave for each item that reached the End, in index order. */
export async function* valuesOf(record: RunRecord, loop: string, node: string): AsyncIterable<Json> {
  for await (const entry of resultsOf(record, loop) as AsyncIterable<JsonObject>) yield entry[node];
}
