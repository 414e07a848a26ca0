import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { useWorker } from '../support/fanfold';
import { each, resultOf, step } from '../support/pipelines';
import { startPostgres } from '../support/services';

// Random rows go into one kind of place, from there through a loop into another, and must come out as they went in.

const engine = useWorker();
let postgres: Awaited<ReturnType<typeof startPostgres>>;

/** Keeps what is posted to a path, and gives it back as an array. */
const posted = new Map<string, string[]>();
const server = http.createServer(async (request, response) => {
  const bodies = posted.get(request.url!) ?? [];
  if (request.method === 'POST') posted.set(request.url!, [...bodies, String(await buffer(request))]);
  response
    .setHeader('content-type', 'application/json')
    .end(request.method === 'POST' ? '{}' : `[${bodies}]`);
});

beforeAll(async () => {
  postgres = await startPostgres();
  await once(server.listen(0, '127.0.0.1'), 'listening');
});
afterAll(async () => {
  server.close().closeAllConnections();
  await postgres?.stop();
});

interface Kind {
  make?(name: string): object;
  write(name: string): object;
  read(name: string): object;
}

const ITEM = '{{ $item }}';
const TYPES = { id: 'number', 2024: 'number', amount: 'number' };

const file = (format: string, config?: object): Kind => ({
  write: (name) => step('', 'writeFile', { path: `${name}.${format}`, value: ITEM }),
  read: (name) => step('', 'readFile', { path: `${name}.${format}`, ...config }),
});

const database = (url: (name: string) => string, amountType: string): Kind => ({
  make: (name) =>
    step('', 'sql', {
      url: url(name),
      query: `create table ${name} (id int, note text, "2024" bigint, amount ${amountType})`,
    }),
  write: (name) => step('', 'bulkInsert', { url: url(name), table: name, row: ITEM }),
  read: (name) => step('', 'sql', { url: url(name), query: `select * from ${name} order by id` }),
});

const urlOf = (name: string) => `http://127.0.0.1:${(server.address() as AddressInfo).port}/${name}`;

const KINDS: Record<string, Kind> = {
  csv: file('csv', { types: TYPES }),
  json: file('json'),
  xlsx: file('xlsx', { types: TYPES }),
  http: {
    write: (name) => step('', 'http', { method: 'POST', url: urlOf(name), body: ITEM }),
    read: (name) => step('', 'http', { url: urlOf(name) }),
  },
  sqlite: database((name) => `sqlite:${name}.db`, 'real'),
  postgres: database(() => postgres.url, 'numeric'),
};

/** As JSON Lines. SQLite has no decimals but doubles, and CSV and a workbook do not tell empty text from null. */
function randomRows(seed: number, hasLongDecimals: boolean): string {
  const awkward = fc.constantFrom(...`'"=+-@,;|\t\r\n \\07.e_x<&é😀`);
  const note = fc.oneof(
    fc.string({ unit: awkward, minLength: 1 }),
    fc.string({ unit: 'grapheme', minLength: 1 }),
    fc.constantFrom('007', 'null', '1e5', '_x000D_', '{{ 1 }}'),
  );
  const whole = fc.oneof(fc.integer(), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n));
  const long = fc
    .tuple(fc.bigInt(10n ** 10n, 10n ** 20n), fc.bigInt(0n, 10n ** 12n))
    .map(([a, b]) => `${a}.${b}1`);
  const double = fc.double({ min: -1e15, max: 1e15, noNaN: true }).map((number) => JSON.stringify(number));
  const row = fc.tuple(note, fc.option(whole), fc.option(hasLongDecimals ? fc.oneof(double, long) : double));
  return fc
    .sample(row, { seed, numRuns: 40 })
    .map(
      ([text, count, amount], id) =>
        `{"id":${id},"note":${JSON.stringify(text)},"2024":${count},"amount":${amount}}\n`,
    )
    .join('');
}

function copy(from: Kind, source: string, to: Kind, sink: string): object[] {
  const named = (node: object, name: string) => ({ ...node, name: `${name} ${sink}` });
  return [
    ...(to.make ? [named(to.make(sink), 'Make')] : []),
    named(from.read(source), 'Read'),
    named(
      each(resultOf(`Read ${sink}`), { concurrency: 1, dispatch: 'chunk' }, [named(to.write(sink), 'Write')]),
      'Each',
    ),
  ];
}

const names = Object.keys(KINDS);
const pairs = names.flatMap((source) => names.map((sink) => [source, sink]));

test.each(pairs.map((pair, seed) => [...pair, seed] as [string, string, number]))(
  '%s to %s',
  async (source, sink, seed) => {
    const rows = randomRows(seed, source !== 'sqlite' && sink !== 'sqlite');
    engine.sandbox.write(`in${seed}.jsonl`, rows);
    const { report } = await engine.run([
      ...copy(file('jsonl'), `in${seed}`, KINDS[source], `source${seed}`),
      ...copy(KINDS[source], `source${seed}`, KINDS[sink], `sink${seed}`),
      ...copy(KINDS[sink], `sink${seed}`, file('jsonl'), `out${seed}`),
    ]);
    expect([report.status, report.error ?? null]).toEqual(['completed', null]);
    expect(engine.sandbox.read(`out${seed}.jsonl`)).toBe(rows);
  },
);
