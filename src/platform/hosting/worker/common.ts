import { readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import path from 'node:path';
import type { WorkerOptions } from '@temporalio/worker';
import { HAS_CODEC_GLOBAL, HAS_CODEC_IDENTITY } from '../../../protocol/codec';
import { dataConverterOf } from '../codecs';
import { leastLevel } from '../logging';
import type { Target } from '../target';

/** What every worker that runs Fanfold's workflows is made with. */
export async function commonOptions({
  namespace,
  codecs,
}: Target): Promise<Omit<WorkerOptions, 'taskQueue'>> {
  const code = await readFile(path.join(__dirname, '../../../workflow-bundle.js'), 'utf8');
  // It goes after the SDK's own first line, and adds none, so that the source map still holds.
  const preamble = [
    codecs.length ? `globalThis.${HAS_CODEC_GLOBAL} = true;` : '',
    // The SDK takes a stack trace for each promise of a workflow, which is most of the time that a workflow needs.
    leastLevel() === 'debug' ? '' : 'Error.stackTraceLimit = 0;',
  ].join('');
  return {
    namespace,
    identity: `${process.pid}@${hostname()}${codecs.length ? HAS_CODEC_IDENTITY : ''}`,
    dataConverter: dataConverterOf(codecs),
    workflowBundle: { code: code.replace('\n', `\n${preamble}`) },
    // How soon a lost worker's workflows move on.
    stickyQueueScheduleToStartTimeout: '1s',
    // Its parent then takes it over, where it would otherwise wait for ever for the release that began it.
    workflowFailureErrorTypes: { '*': [], runLoop: ['NondeterminismError'] },
  };
}
