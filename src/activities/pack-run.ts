import type { NodeRun, Output, Steps } from '../engine/run';
import { copyOfSteps } from '../engine/log/records';
import type { Store } from '../platform/store/store';

/** The run for a workflow: each value in it is packed, and all that the engine decides by stays in view. */
export async function packRun(store: Store, run: NodeRun, inlineBytes: number): Promise<NodeRun> {
  const pack = async <T>(value: T): Promise<T> =>
    value === undefined ? value : ((await store.pack(value, inlineBytes)) as T);
  const packOutput = async ({ result, metadata, original, loop }: Output): Promise<Output> => ({
    result: await store.packValue(result, inlineBytes),
    metadata: await pack(metadata),
    original: await pack(original),
    loop,
  });

  const packed = {
    ...run,
    staged: await pack(run.staged),
    trail: await pack(run.trail),
    body: await pack(run.body),
  };
  if (run.request) packed.request = (await store.packValue(run.request, inlineBytes)) as NodeRun['request'];
  packed.inserted = await pack(run.inserted);
  if (run.error?.body !== undefined) packed.error = { ...run.error, body: await pack(run.error.body) };
  if (run.output) packed.output = await packOutput(run.output);
  if (run.exports) {
    packed.exports = {};
    for (const [name, output] of Object.entries(run.exports)) packed.exports[name] = await packOutput(output);
  }
  return packed;
}

/** The record of an item's steps for a workflow, which adds to it but looks into none of its values. */
export async function packSteps(
  store: Store,
  steps: Steps | undefined,
  inlineBytes: number,
): Promise<Steps | undefined> {
  if (!steps) return undefined;
  const pack = async <T>(value: T): Promise<T> => value && ((await store.pack(value, inlineBytes)) as T);
  const packed = copyOfSteps(steps)!;
  for (const step of Object.values(packed)) {
    Object.assign(step, {
      run: await pack(step.run),
      request: await pack(step.request),
      steps: await pack(step.steps),
      undo: await pack(step.undo),
      items: await pack(step.items),
    });
    step.repair &&= { ...step.repair, values: await pack(step.repair.values) };
  }
  return packed;
}
