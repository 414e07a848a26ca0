import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import { Job } from '../../src/engine/item/job';
import { resultOf } from '../../src/sdk/runs/history/events';
import { readJournal } from '../../src/engine/log/journal';
import { CheckpointWriter } from '../../src/engine/log/checkpoint-writer';
import { openStore } from '../../src/engine/log/results';
import { DISPATCHES, all } from '../support/pipelines';

const FIXTURES = path.join(__dirname, '../fixtures/histories');

describe.each(fs.readdirSync(FIXTURES))('what %s stored', (name) => {
  const file = path.join(FIXTURES, name, 'histories.jsonl');
  const recorded = fs
    .readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const resultsIn = (id: string): any[] =>
    historyFromJSON(recorded.find(({ workflowId }) => workflowId === id).history).events!.flatMap(
      (event) => resultOf(event) ?? [],
    );

  test('replays, but for the loops of version 1, which are taken over', async () => {
    const { stdout } = await promisify(execFile)(process.execPath, [
      path.join(__dirname, '../support/replay.cjs'),
      file,
    ]);
    // Temporal's core logs each refusal before that.
    const { replayed, failures } = JSON.parse(stdout.trim().split('\n').at(-1)!);
    const isTakenOver = (failure: string) => name === 'v1' && /^[\w-]+\/Each[/:]/.test(failure);
    expect([replayed, failures.filter((failure: string) => !isTakenOver(failure))]).toEqual([
      recorded.length,
      [],
    ]);
  });

  test.each(DISPATCHES)('opens: the plan, the checkpoint and the journal (%s)', async (dispatch) => {
    const store = await openStore(path.join(FIXTURES, name, 'store'));
    const results = resultsIn(dispatch);
    const job = new Job(
      { store } as any,
      await store.read(results.find(({ kind }) => kind === 'compiled').job),
    );
    const { checkpoint } = resultsIn(`${dispatch}/Each`).findLast(({ kind }) => kind === 'progress');
    await CheckpointWriter.open(store, job.node('Each'), { detail: 'standard' } as any, checkpoint);
    await expect(
      CheckpointWriter.open(store, job.node('Each'), { detail: 'standard' } as any, {
        ...checkpoint,
        version: 99,
      }),
    ).rejects.toThrow(/upgrade/);

    const [loop]: any = await store.unpack(results.find(({ kind }) => kind === 'report').runs);
    expect((await all(readJournal(store, loop.trail.journal))).flat()).toMatchObject([
      { index: 0, runs: [{ output: { result: 'first'.repeat(3000) } }, {}] },
      { index: 1, attempts: 2, error: { code: 'BUSY' }, item: { value: 'busy' } },
    ]);
  });
});
