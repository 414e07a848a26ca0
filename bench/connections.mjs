// Bulk calls beside a bare loop that posts the same batches, and a rate that four workers share.
import assert from 'node:assert/strict';
import { inLanes } from './lanes.cjs';
import { printRow, ratesOf } from './measure.mjs';
import { withRig } from './rig.mjs';

const SIZE = 100;
const IN_FLIGHT = 8;
const WIDE_WINDOW = 16_384;
const PER_SECOND = 500;

export function benchBulk({ folder, rounds, sized }) {
  return withRig({ home: folder }, async ({ api, runLoop, post }) => {
    const bulk = { size: SIZE, row: { n: '{{ $item }}' }, result: '{{ $response.body.id[$rowIndex] }}' };
    const config = { method: 'POST', url: `${api}/0`, body: { id: '{{ $rows }}' }, bulk };
    async function postBatch(batch) {
      const rows = Array.from({ length: SIZE }, (_, at) => ({ n: batch * SIZE + at }));
      assert.equal((await post('0', rows)).id.length, SIZE);
    }
    const loop = (crashWindow) => [
      sized(1_000_000),
      (rows) => runLoop(rows, { concurrency: IN_FLIGHT, crashWindow }, { type: 'http', config }),
    ];
    const { ours, wide, bare } = await ratesOf(rounds, {
      ours: loop(),
      wide: loop(WIDE_WINDOW),
      bare: [
        sized(1_000_000),
        (rows) => inLanes({ items: Math.ceil(rows / SIZE), concurrency: IN_FLIGHT }, postBatch),
      ],
    });
    const work = `A million rows through \`bulk\`, ${SIZE} a request, ${IN_FLIGHT} in flight`;
    printRow({ work, ours, unit: 'rows/s', against: ['bare loop', bare], least: 0.2 });
    const widened = `The same, \`crashWindow: ${WIDE_WINDOW}\``;
    printRow({ work: widened, ours: wide, unit: 'rows/s', against: ['bare loop', bare] });
  });
}

export function benchLimited({ folder, rounds, sized }) {
  async function measure({ api, runLoop }) {
    const connections = { api: { url: api, rateLimit: { perSecond: PER_SECOND } } };
    const node = {
      type: 'http',
      config: { connection: 'api', method: 'POST', url: '/20', body: { id: '{{ $item }}' } },
    };
    const run = (items) =>
      runLoop(items, { dispatch: 'chunk', concurrency: 128, workers: 4 }, node, { connections });
    const { ours } = await ratesOf(rounds, { ours: [sized(15_000), run] });
    const work = 'A connection with a `rateLimit`, on four workers';
    printRow({ work, ours, unit: 'requests/s', against: ['its limit', PER_SECOND], least: 0.9 });
  }
  return withRig({ home: folder }, measure, { workers: 4 });
}
