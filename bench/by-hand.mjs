// One JSON POST an item: each dispatch beside the workflow that someone would write by hand, on the same server.
import { randomUUID } from 'node:crypto';
import path from 'node:path';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { printRow, ratesOf } from './measure.mjs';
import { withRig } from './rig.mjs';

const concurrency = 32;
const BY_HAND = {
  activityLoop: 'hand-written, an activity an item',
  childLoop: 'hand-written, a child an item',
};
const OWN = { dispatch: 'own', title: 'Your own activity', against: 'activityLoop', least: 0.85 };
const LINES = [
  { dispatch: 'chunk', against: 'activityLoop', least: 15 },
  { dispatch: 'activity', against: 'activityLoop', least: 0.8 },
  { dispatch: 'child', against: 'childLoop', least: 0.8 },
];

/** A process has only one. */
let runtime;

export const benchDispatch = (settings) => besideByHand(settings, LINES);

export const benchOwn = (settings) => besideByHand(settings, [OWN]);

function besideByHand({ folder, rounds, sized }, lines) {
  return withRig({ home: folder }, async ({ client, runLoop, runPosts, post }) => {
    runtime ??= Runtime.install({ logger: new DefaultLogger('ERROR') });
    const connection = await NativeConnection.connect({ address: client.address });
    const workflowsPath = path.join(import.meta.dirname, 'baseline-workflows.cjs');
    const worker = await Worker.create({
      connection,
      taskQueue: 'by-hand',
      workflowsPath,
      activities: { post },
    });
    const byHand = (type) => (items) =>
      new Client({ connection }).workflow.execute(type, {
        taskQueue: 'by-hand',
        workflowId: randomUUID(),
        args: [{ route: '0', items, concurrency }],
      });
    const ours = (dispatch) => (items) => runPosts(items, '0', { dispatch, concurrency });

    const own = (items) =>
      runLoop(
        items,
        { concurrency },
        { type: 'activity', config: { name: 'post', taskQueue: 'by-hand', args: ['0', '{{ $item }}'] } },
      );

    const contenders = {
      chunk: [sized(20_000), ours('chunk')],
      // More would take the hand-written loop past the size of history that Temporal advises.
      activity: [sized(1000), ours('activity')],
      own: [sized(1000), own],
      activityLoop: [sized(1000), byHand('activityLoop')],
      child: [sized(128), ours('child')],
      childLoop: [sized(128), byHand('childLoop')],
    };
    const names = lines.flatMap(({ dispatch, against }) => [dispatch, against]);
    const needed = Object.fromEntries(names.map((name) => [name, contenders[name]]));
    const rates = await worker.runUntil(ratesOf(rounds, needed)).finally(() => connection.close());
    for (const { dispatch, title = `\`${dispatch}\``, against, least } of lines) {
      const work = `${title}, 32 in flight, instant API`;
      printRow({
        work,
        ours: rates[dispatch],
        unit: 'items/s',
        against: [BY_HAND[against], rates[against]],
        least,
      });
    }
  });
}
