import { parentPort, workerData } from 'node:worker_threads';
import { Progress, SLICE_MS, type ScriptCall, type ScriptOutcome } from './messages';
import { Sandbox } from './sandbox';

/* The entry of a script thread. It answers each batch of calls with the outcomes of the first so many. */

const progress = new Progress(workerData as SharedArrayBuffer);
let sandbox: Sandbox | undefined;

async function answer(calls: ScriptCall[]): Promise<void> {
  if (!sandbox?.reusable) sandbox = await Sandbox.open();
  const outcomes: ScriptOutcome[] = [];
  const sliceEnd = performance.now() + SLICE_MS;
  do {
    progress.begin(outcomes.length);
    outcomes.push(sandbox.run(calls[outcomes.length]));
  } while (outcomes.length < calls.length && sandbox.reusable && performance.now() < sliceEnd);
  progress.clear();
  parentPort!.postMessage(outcomes);
}

// A rejection ends the thread, which the pool reports as the failure of the call.
parentPort!.on('message', (calls: ScriptCall[]) => void answer(calls));
