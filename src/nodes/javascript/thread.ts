import { parentPort, workerData } from 'node:worker_threads';
import { Progress, SLICE_MS, type Answer, type ScriptCall, type ScriptOutcome } from './messages';
import { Sandbox } from './sandbox';

/* The entry of a script thread. It answers each batch of calls with the outcomes of the first so many. */

const progress = new Progress(workerData as SharedArrayBuffer);
let sandbox: Sandbox | undefined;

async function answer(calls: ScriptCall[]): Promise<void> {
  if (!sandbox?.reusable) sandbox = await Sandbox.open();
  const outcomes: ScriptOutcome[] = [];
  const startedAt = performance.now();
  do {
    progress.begin(outcomes.length);
    outcomes.push(sandbox.run(calls[outcomes.length]));
  } while (outcomes.length < calls.length && sandbox.reusable && performance.now() - startedAt < SLICE_MS);
  progress.clear();
  parentPort!.postMessage({ outcomes, ms: performance.now() - startedAt } satisfies Answer);
}

// A rejection ends the thread, which the pool reports as the failure of the call.
parentPort!.on('message', (calls: ScriptCall[]) => void answer(calls));
