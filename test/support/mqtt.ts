import { setTimeout as sleep } from 'node:timers/promises';
import { connectAsync } from 'mqtt';
import type { Service } from './services';

const SUBSCRIBER = 'test-subscriber';

/** Subscribes to every topic. The function that it gives waits for that many messages, and disconnects. */
export async function subscribe(url: string) {
  const client = await connectAsync(url, { clientId: SUBSCRIBER, reconnectPeriod: 0 });
  const messages: [topic: string, message: string][] = [];
  client.on('message', (topic, message) => messages.push([topic, message.toString()]));
  await client.subscribeAsync('#');
  return async (count: number) => {
    while (messages.length < count && client.connected) await sleep(10);
    await client.endAsync();
    return messages;
  };
}

/** How many connections Mosquitto has accepted, apart from the subscriber's. */
export function connectionsTo(broker: Service): number {
  const lines = broker.log().split('\n');
  return lines.filter((line) => line.includes('New client connected') && !line.includes(SUBSCRIBER)).length;
}
