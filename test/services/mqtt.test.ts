import { once } from 'node:events';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Environment } from '../../src/nodes/environment';
import { mqttPublishNode } from '../../src/nodes/mqtt-publish';
import { connectionsTo, subscribe } from '../support/mqtt';
import { nodeContext } from '../support/node-context';
import { startMosquitto } from '../support/services';

const node = mqttPublishNode as any;
const LOST = { code: 'CONNECTION', transient: true };

let broker: Awaited<ReturnType<typeof startMosquitto>>;
let environment: Environment;

beforeEach(async () => {
  broker = await startMosquitto();
  environment = new Environment({ root: '.' });
});
afterEach(async () => {
  await environment.close();
  await broker.stop();
});

const publish = async (config: object) =>
  node.run(node.config.parse({ url: broker.url, topic: 't', value: 1, ...config }), nodeContext(environment));

test('sends strings as they are and other values as JSON, and retains on request', async () => {
  const values = ['é "text"', 1.5, null, { a: [true] }];
  for (const [i, value] of values.entries()) {
    expect(await publish({ topic: `t/${i}`, value, qos: 2, retain: true })).toEqual({ topic: `t/${i}` });
  }
  const take = await subscribe(broker.url);
  expect((await take(4)).sort()).toEqual([
    ['t/0', 'é "text"'],
    ['t/1', '1.5'],
    ['t/2', 'null'],
    ['t/3', '{"a":[true]}'],
  ]);
});

test.each([0, 1, 2])(
  'delivers every message at QoS %i over one connection, though closed at once',
  async (qos) => {
    const take = await subscribe(broker.url);
    const values = Array.from({ length: 500 }, (_, i) => String(i).padEnd(10_000));
    await Promise.all(values.map((value) => publish({ value, qos })));
    await environment.close();
    expect((await take(500)).map(([, message]) => message)).toEqual(values);
    expect(connectionsTo(broker)).toBe(1);
  },
);

test.each(['a/+/b', 'a/#', '', 'a\nb'])('refuses the topic %j', async (topic) => {
  await expect(publish({ topic })).rejects.toThrow(/topic/);
});

test('fails what is in flight when the broker dies, and what comes while it is down, and then goes on', async () => {
  await publish({ qos: 1 });
  process.kill(broker.pid, 'SIGSTOP');
  const large = 'x'.repeat(8_000_000);
  const inFlight = Promise.allSettled([publish({ qos: 1 }), publish({ qos: 2 }), publish({ value: large })]);
  await sleep(200);
  await broker.stop();
  expect(await inFlight).toMatchObject([{ reason: LOST }, { reason: LOST }, { reason: LOST }]);
  await expect(publish({})).rejects.toMatchObject({
    ...LOST,
    message: expect.stringContaining('ECONNREFUSED'),
  });

  broker = await startMosquitto({ port: broker.port });
  const take = await subscribe(broker.url);
  await publish({ value: 'back' });
  expect(await take(1)).toEqual([['t', 'back']]);
});

test('a refused login is not transient, and its password is not shown', async () => {
  await broker.stop();
  broker = await startMosquitto({ allowAnonymous: false });
  const failure = await publish({ url: broker.url.replace('//', '//me:hunter2@') }).catch((error) => error);
  expect(failure).toMatchObject({ code: 'CONNECTION', transient: false });
  expect(failure.message).toMatch(/^MQTT broker at 127.0.0.1:\d+: Connection refused: Not authorized$/);
});

test.each([
  { topic: 'closed', qos: 1 },
  { topic: 'closed', qos: 2 },
  { topic: 'open', qos: 1, retain: true },
  { topic: 'open', qos: 1, value: 'x'.repeat(300) },
])('a message that the broker does not take fails alone (%#)', async (message) => {
  await broker.stop();
  broker = await startMosquitto({
    acl: 'topic open',
    // With no limit on its queue, Mosquitto 2.0.11 hangs up after it has denied a message.
    more: ['max_queued_messages 1000', 'retain_available false', 'max_packet_size 200'],
  });
  expect(await Promise.allSettled([publish(message), publish({ topic: 'open', qos: 2 })])).toMatchObject([
    { reason: { code: 'REJECTED', transient: false, noEffect: true } },
    { status: 'fulfilled' },
  ]);
});

test.each([[[0x20, 2, 0, 1]], [[]]])(
  'a broker that answers MQTT 5 with %j gets every message in 3.1.1',
  async (refusal) => {
    const older = net.createServer((socket) =>
      socket.once('data', (connect: Buffer) => {
        if (connect[8] === 5) return void socket.end(Buffer.from(refusal));
        const upstream = net.connect(broker.port, '127.0.0.1');
        upstream.write(connect);
        socket.pipe(upstream).pipe(socket);
      }),
    );
    await once(older.listen(0, '127.0.0.1').unref(), 'listening');
    const url = `mqtt://127.0.0.1:${(older.address() as net.AddressInfo).port}`;
    const take = await subscribe(broker.url);
    await Promise.all(Array.from({ length: 100 }, (_, value) => publish({ url, value, qos: 2 })));
    expect(await take(100)).toHaveLength(100);
    await environment.close();
    older.close();
  },
);

test('refuses a host that is not allowed, and a url of another kind', async () => {
  environment = new Environment({ root: '.', allowedHosts: ['127.0.0.1:1'] });
  await expect(publish({})).rejects.toMatchObject({ code: 'HOST_NOT_ALLOWED' });
  await expect(publish({ url: `127.0.0.1:${broker.port}` })).rejects.toThrow(/must be mqtt:/);
  expect(connectionsTo(broker)).toBe(0);
});
