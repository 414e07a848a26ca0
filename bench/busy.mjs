// `concurrency: auto` beside the best fixed setting, and a loop that meets an outage.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { printRow, ratesOf } from './measure.mjs';
import { withRig } from './rig.mjs';

const CAPACITY = 24;
const REPLY_MS = 50;
const RETRY = { errorMode: 'continueWithRetry' };

/** The API runs here, apart from the worker. `api.answer(inFlight)` gives a reply's status and how long it takes. */
async function withApi(folder, work) {
  const api = { answer: undefined, served: [], refused: 0 };
  let inFlight = 0;
  const server = createServer((request, response) => {
    const [status, ms] = api.answer(inFlight + 1);
    request.resume();
    if (status !== 200) return (api.refused++, response.writeHead(status).end());
    inFlight++;
    setTimeout(() => (inFlight--, api.served.push(performance.now()), response.end('{}')), ms);
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const post = { type: 'http', config: { method: 'POST', url, body: '{{ $item }}' } };
  api.rateBetween = (from, to) =>
    (api.served.filter((at) => at >= from && at < to).length * 1000) / (to - from);
  try {
    await withRig({ home: folder }, ({ runLoop }) =>
      work(api, (items, config) => {
        Object.assign(api, { served: [], refused: 0 });
        return runLoop(items, { dispatch: 'chunk', ...config }, post);
      }),
    );
  } finally {
    server.close().closeAllConnections();
  }
}

const limitedTo = (capacity) => (inFlight) => (inFlight > capacity() ? [429] : [200, REPLY_MS]);
const slowing = (power) => (inFlight) => [200, REPLY_MS * Math.max(1, inFlight / CAPACITY) ** power];

export function benchAuto({ folder, rounds, sized }) {
  const items = sized(12_000);
  const servers = [
    [`a hidden limit of ${CAPACITY}`, limitedTo(() => CAPACITY), [CAPACITY]],
    [`a server that queues above ${CAPACITY}`, slowing(1), [CAPACITY, 2 * CAPACITY]],
    [`a server that does less above ${CAPACITY}`, slowing(2), [CAPACITY, CAPACITY + 4]],
  ];
  return withApi(folder, async (api, run) => {
    const printRefused = (work, share) =>
      printRow({ work, ours: 100 * share, unit: '%', against: ['allowed', 3], most: 1 });
    for (const [name, answer, settings] of servers) {
      let refused;
      api.answer = answer;
      const { ours, ...fixed } = await ratesOf(rounds, {
        ours: [
          items,
          (count) => run(count, { concurrency: 'auto' }).then(() => (refused = api.refused / count)),
        ],
        ...Object.fromEntries(
          settings.map((concurrency) => [concurrency, [items, (count) => run(count, { concurrency })]]),
        ),
      });
      const [best, rate] = Object.entries(fixed).sort((a, b) => b[1] - a[1])[0];
      const work = `\`concurrency: auto\` against ${name}`;
      printRow({ work, ours, unit: 'items/s', against: [`\`concurrency: ${best}\``, rate], least: 0.85 });
      if (refused) printRefused('Its requests that were refused', refused);
    }

    // Each phase lasts as long as a quarter of the items take at full speed, and its second half is measured.
    const phaseMs = ((items / 4) * REPLY_MS) / CAPACITY;
    const phase = () => Math.floor((performance.now() - api.served[0]) / phaseMs);
    api.answer = limitedTo(() => (phase() === 1 ? CAPACITY / 4 : CAPACITY));
    await run(items, { concurrency: 'auto' });
    const rateIn = (number) =>
      api.rateBetween(...[0.5, 1].map((part) => api.served[0] + (number + part) * phaseMs));
    const [unit, before] = ['items/s', rateIn(0)];
    printRow({
      work: 'The limit falls to a quarter',
      ours: rateIn(1),
      unit,
      against: ['a quarter of before', before / 4],
      least: 0.85,
    });
    printRow({
      work: 'The limit comes back',
      ours: rateIn(2),
      unit,
      against: ['before', before],
      least: 0.85,
    });
    printRefused('Requests that were refused meanwhile', api.refused / items);
  });
}

export function benchOutage({ folder, sized }) {
  const outageMs = sized(120_000);
  return withApi(folder, async (api, run) => {
    const downAt = () => api.served[0] + 3000;
    api.answer = () =>
      performance.now() > downAt() && performance.now() < downAt() + outageMs ? [503] : [200, REPLY_MS];
    // It throws if any item fails.
    await run(5000, { ...RETRY, concurrency: 32 });
    const [endedAt, before] = [downAt() + outageMs, api.rateBetween(downAt() - 1000, downAt())];
    const backAt =
      api.served.find((at) => at > endedAt && api.rateBetween(at, at + 1000) >= 0.9 * before) ?? Infinity;
    const work = `From the end of an outage of ${outageMs / 1000} s to full speed, 32 in flight, no item failed`;
    printRow({ work, ours: (backAt - endedAt) / 1000, unit: 's', against: ['allowed', 20], most: 1 });
  });
}
