// One JSON POST an item, under `chunk`: Fanfold beside a bare loop on a warmed `undici.Pool`.
import { inLanes } from './lanes.cjs';
import { printRow, ratesOf } from './measure.mjs';
import { withRig } from './rig.mjs';

/** A group. Each case has a line for each of its `targets`: the least ratio, and the `crashWindow` for it. */
function besideBareLoop(...cases) {
  return ({ folder, rounds, sized }) =>
    withRig({ home: folder }, async ({ runPosts, post }) => {
      for (const { work, route, items, concurrency = 32, targets } of cases) {
        const titleOf = (crashWindow) =>
          `\`chunk\`, ${work}${crashWindow ? `, \`crashWindow: ${crashWindow}\`` : ''}`;
        const ours = targets.map(({ crashWindow }) => [
          titleOf(crashWindow),
          [sized(items), (count) => runPosts(count, route, { dispatch: 'chunk', concurrency, crashWindow })],
        ]);
        const bare = [
          sized(items),
          (count) => inLanes({ items: count, concurrency }, (id) => post(route, id)),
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
  targets: [{ least: 0.35 }, { least: 0.5, crashWindow: 2048 }],
});

export const benchLatency = besideBareLoop({
  work: '32 in flight, 20 ms API',
  route: '20',
  items: 12_000,
  targets: [{ least: 0.9 }, { least: 0.95, crashWindow: 2048 }],
});

export const benchSerial = besideBareLoop(
  {
    work: 'one at a time, instant API',
    route: '0',
    items: 15_000,
    concurrency: 1,
    targets: [{ least: 0.4, crashWindow: 256 }],
  },
  { work: 'one at a time, 20 ms API', route: '20', items: 250, concurrency: 1, targets: [{ least: 0.85 }] },
);

export const benchStragglers = besideBareLoop({
  work: '32 in flight, 20 ms API, 1 in 100 takes 3 s',
  route: '20/slow',
  items: 4000,
  targets: [{ least: 0.7 }],
});
