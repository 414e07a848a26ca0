// JSON POSTs for each item: Fanfold beside a bare loop on a warmed `undici.Pool`, or beside its last release.
import path from 'node:path';
import { RELEASE, releaseBuild } from './builds.mjs';
import { inLanes } from './lanes.cjs';
import { printRow, ratesOf } from './measure.mjs';
import { withRig } from './rig.mjs';

/** A group. Each case has a line for each of its `targets`: the least ratio, and the `crashWindow` for it. */
function besideBareLoop(...cases) {
  return ({ folder, rounds, sized }) =>
    withRig({ home: folder }, async ({ runPosts, post }) => {
      for (const { work, route, items, concurrency = 32, posts = 1, targets } of cases) {
        const titleOf = (crashWindow) =>
          `\`chunk\`, ${work}${crashWindow ? `, \`crashWindow: ${crashWindow}\`` : ''}`;
        const ours = targets.map(({ crashWindow }) => [
          titleOf(crashWindow),
          [
            sized(items),
            (count) => runPosts(count, route, { dispatch: 'chunk', concurrency, crashWindow }, posts),
          ],
        ]);
        const postEach = async (id) => {
          for (let sent = 0; sent < posts; sent++) await post(route, id);
        };
        const bare = [
          sized(items),
          (count) => inLanes({ items: count, concurrency }, posts === 1 ? (id) => post(route, id) : postEach),
        ];
        const rates = await ratesOf(rounds, { ...Object.fromEntries(ours), bare });
        for (const { crashWindow, least } of targets) {
          const title = titleOf(crashWindow);
          printRow({
            work: title,
            ours: rates[title],
            unit: 'items/s',
            against: ['bare loop', rates.bare],
            least,
          });
        }
      }
    });
}

export const benchInstant = besideBareLoop({
  work: '32 in flight, instant API',
  route: '0',
  items: 60_000,
  targets: [{ least: 0.4 }, { least: 0.6, crashWindow: 2048 }],
});

export const benchLatency = besideBareLoop({
  work: '32 in flight, 20 ms API',
  route: '20',
  items: 12_000,
  targets: [{ least: 0.95 }],
});

export const benchTwoPosts = besideBareLoop({
  work: 'two POSTs an item, 32 in flight, 20 ms API',
  route: '20',
  items: 6000,
  posts: 2,
  targets: [{ least: 0.85 }],
});

export const benchSerial = besideBareLoop(
  {
    work: 'one at a time, instant API',
    route: '0',
    items: 15_000,
    concurrency: 1,
    targets: [{ least: 0.6, crashWindow: 256 }],
  },
  { work: 'one at a time, 20 ms API', route: '20', items: 250, concurrency: 1, targets: [{ least: 0.85 }] },
);

export const benchStragglers = besideBareLoop({
  work: '32 in flight, 20 ms API, 1 in 100 takes 3 s',
  route: '20/slow',
  items: 4000,
  targets: [{ least: 0.7 }],
});

/** A group of one case, on an instant API. Each build has a server and a worker of its own. */
function besideRelease({ work, items, config, posts, least }) {
  return ({ folder, rounds, sized }) =>
    withRig({ home: path.join(folder, 'ours') }, (ours) => {
      async function measure(theirs) {
        const loop = ({ runPosts }) => [sized(items), (count) => runPosts(count, '0', config, posts)];
        const rates = await ratesOf(rounds, { ours: loop(ours), theirs: loop(theirs) });
        printRow({ work, ours: rates.ours, unit: 'items/s', against: [RELEASE, rates.theirs], least });
      }
      return withRig({ home: path.join(folder, 'theirs') }, measure, { build: releaseBuild() });
    });
}

export const benchSerialDefault = besideRelease({
  work: '`chunk`, one at a time, instant API',
  items: 3000,
  config: { dispatch: 'chunk', concurrency: 1 },
  least: 2,
});

export const benchSmall = besideRelease({
  work: '300 items with two POSTs each, under `auto`, 32 in flight, instant API',
  items: 300,
  config: { concurrency: 32 },
  posts: 2,
  least: 5,
});
