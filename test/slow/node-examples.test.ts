import fs from 'node:fs';
import { once } from 'node:events';
import net from 'node:net';
import { Registry } from '../../src/nodes/registry';
import { describeNodeTypes } from '../../src/language/pipeline';
import { useWorker } from '../support/fanfold';
import { constant, each, resultOf, step } from '../support/pipelines';

// Each node type's `example` is what the reference shows and the designer starts from, so each is run as it stands.

const engine = useWorker({ env: { FANFOLD_ALLOWED_HOSTS: '127.0.0.1' } });

/** As much of an MQTT broker as accepts a connection and one message. */
let published = '';
const broker = net.createServer((socket) =>
  socket
    .on('error', () => {})
    .on('data', (packet: Buffer) => {
      const [CONNECT, PUBLISH] = [1, 3];
      if (packet[0] >> 4 === CONNECT) socket.write(Buffer.from([0x20, 2, 0, 0]));
      if (packet[0] >> 4 !== PUBLISH) return;
      published += packet.toString('latin1');
      const idAt = 4 + packet.readUInt16BE(2);
      socket.write(Buffer.from([0x40, 2, packet[idAt], packet[idAt + 1]]));
    }),
);

beforeAll(async () => {
  await once(broker.listen(0, '127.0.0.1').unref(), 'listening');
  fs.mkdirSync(`${engine.sandbox.folder}/inbox`);
  engine.sandbox.write('inbox/orders.csv', 'id\n1\n');
  engine.sandbox.write('customers.csv', 'name,age\nAna,41\n');
  const { sandbox } = engine;
  sandbox.using(require.resolve('../support/own-worker.cjs'), () => sandbox.start(sandbox.api.url));
});
afterAll(() => void broker.close());

/** The example, with the servers that it names replaced by those of this test. */
const local = (config: object) =>
  JSON.parse(
    JSON.stringify(config)
      .replaceAll('https://api.example.com', engine.sandbox.api.url)
      .replaceAll('mqtt://localhost', `mqtt://127.0.0.1:${(broker.address() as net.AddressInfo).port}`),
  );

interface Setting {
  input?: unknown;
  /** The pipeline context the node. By default it is alone. */
  context?(node: any): object[];
  /** What the report has, besides the status `completed`. */
  report: object;
  check?(): void;
}

const lastOf = (items: unknown[]) => (node: object) => [
  each(items, {}, [node]),
  constant('After', resultOf('It')),
];
const query = (url: string, text: string) => step(text, 'sql', { url, query: text });

const SETTINGS: Record<string, Setting> = {
  forEach: {
    input: [1, 2],
    context: (node) => [{ ...node, body: [constant('Order', '{{ $order }}')] }],
    report: { output: { successCount: 2 } },
  },
  activity: { report: { output: { receipt: 'EUR7' } } },
  workflow: { report: { output: { receipt: 'EUR7' } } },
  endForEach: {
    context: (node) => [step('Each', 'forEach', { sourceArray: [1] }), constant('One', 1), node],
    report: { output: { successCount: 1 } },
  },
  transaction: {
    context: (node) => [
      { ...node, body: [step('Make', 'sql', { query: 'create table made (n)' })] },
      query(node.config.url, 'select count(*) as n from made'),
    ],
    report: { output: [{ n: 0 }] },
  },
  set: { report: { output: { total: 5 } } },
  log: { report: { nodes: { It: { status: 'completed' } } } },
  wait: { report: { nodes: { It: { status: 'completed' } } } },
  fail: { report: { status: 'failed', code: 'NO_CUSTOMER' } },
  skip: {
    context: (node) => [step('Each', 'forEach', { sourceArray: [1] }, { body: [node] })],
    report: { output: { skippedCount: 1 } },
  },
  condition: {
    input: 1,
    context: (node) => [node, constant('Then', 'taken', { after: { node: 'It', branch: 'true' } })],
    report: { output: 'taken' },
  },
  switch: { report: { output: 'no input' } },
  javascript: { context: lastOf([{ price: 2, quantity: 3 }]), report: { output: { total: 6 } } },
  validate: {
    context: lastOf([{ email: 'ana@example.com' }]),
    report: { output: { email: 'ana@example.com' } },
  },
  approval: {
    input: { total: 7 },
    context: (node) => [{ ...node, settings: { timeout: '100ms' } }],
    report: { status: 'failed', code: 'TIMEOUT' },
  },
  setState: { report: { stateCommitted: true, output: { since: expect.any(String) } } },
  buildArray: { context: lastOf([1, 2]), report: { output: [1, 2] } },
  buffer: { input: 1, report: { output: null } },
  aggregator: { input: { temperature: 20 }, report: { output: null } },
  http: { input: { id: 7 }, report: { output: { id: 7 } } },
  mqttPublish: { report: {}, check: () => expect(published).toMatch(/plant\/boiler\/temperature[^]*71\.5/) },
  readFile: { report: { output: [{ name: 'Ana', age: 41 }] } },
  listFiles: { report: { output: [{ path: 'customers.csv' }] } },
  moveFile: {
    around: (node) => [step('Save', 'writeFile', { path: node.config.from, value: [] }), node],
    report: { output: { path: 'done/orders.csv' } },
  },
  writeFile: {
    report: {},
    check: () => expect(engine.sandbox.read('out/customers.csv')).toMatch(/^id,name\s+1,Ana\s+$/),
  },
  sql: { report: { output: [{ next: 42 }] } },
  bulkInsert: {
    context: (node) => [
      query(node.config.url, 'create table customers (id, name)'),
      node,
      query(node.config.url, 'select name from customers'),
    ],
    report: { output: [{ name: 'Ana' }] },
  },
};

test.concurrent.each(describeNodeTypes(new Registry()).map(({ type, example }) => [type, example] as const))(
  'the example of %s runs',
  async (type, example) => {
    expect(Object.keys(SETTINGS)).toContain(type);
    const { input, context = (node) => [node], report: expected, check } = SETTINGS[type];
    const { report } = await engine.run(
      context(step('It', type, local(example!))),
      { name: type },
      { input },
    );
    expect(report).toMatchObject({ status: 'completed', ...expected });
    check?.();
  },
);
