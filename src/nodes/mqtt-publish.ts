import { unescape } from 'node:querystring';
import type { IClientOptions } from 'mqtt';
import { z } from 'zod';
import { FanfoldError, withNoEffect } from '../platform/values/errors';
import { stringifyJson } from '../platform/values/json';
import { bothTargets, connectionName, noTarget, withTarget } from './connection';
import { defineNode } from './define';
import type { Environment } from './environment';
import { anyJson, urlStartsWith } from './fields';
import { Broker } from './mqtt-broker';

const DEFAULT_PORTS: Record<string, number> = { mqtt: 1883, mqtts: 8883, ws: 80, wss: 443 };

/** A broker answers a bad topic by dropping the connection, which would fail the other items too. */
const topic = z
  .string()
  .min(1)
  .refine((text) => !/[+#]/.test(text), 'a topic to publish to cannot have the wildcards + and #')
  .refine((text) => !/[\p{Cc}\p{NChar}]/u.test(text), 'a topic cannot have control characters')
  .refine((text) => Buffer.byteLength(text) <= 65_535, 'a topic cannot be longer than 65,535 bytes');

export const mqttPublishNode = defineNode({
  type: 'mqttPublish',
  description: 'Publishes a message to an MQTT broker. All items share one connection.',
  config: z.strictObject({
    url: z
      .string()
      .optional()
      .describe('`mqtt://user:password@host:port`, or `mqtts://`, `ws://` or `wss://`'),
    connection: connectionName,
    topic: topic.describe('The topic, without wildcards'),
    value: anyJson.describe('The message: a string as it is, and anything else as JSON'),
    qos: z
      .literal([0, 1, 2])
      .default(0)
      .describe('At 1 and 2 the node waits until the broker has taken the message'),
    retain: z.boolean().default(false).describe('Whether the broker keeps the message for later subscribers'),
  }),
  result: '`{topic}`',
  example: { url: 'mqtt://localhost', topic: 'plant/boiler/temperature', value: 71.5, qos: 1 },
  fields: { url: 'url', connection: 'connection' },
  literals: { url: urlStartsWith(...Object.keys(DEFAULT_PORTS).map((scheme) => `${scheme}://`)) },
  conflict: (config) => noTarget(config) ?? bothTargets(config),
  callsOut: true,
  notesSending: true,
  kind: ({ qos = 0 }) => (qos === 0 || qos === 1 ? 'overwrite' : 'write'),
  async run({ topic, value, qos, retain, ...target }, context) {
    const text = typeof value === 'string' ? value : stringifyJson(value);
    await withTarget(context, target, async (url) => {
      const broker = await brokerAt(context.environment, url).catch((error: unknown) =>
        Promise.reject(withNoEffect(error, true)),
      );
      await broker.publish({ topic, text, qos, retain }, context.signal);
    });
    return { topic };
  },
});

function brokerAt(environment: Environment, url: string): Promise<Broker> {
  return environment.shared(`mqtt ${url}`, {
    async open() {
      const address = addressOf(url);
      environment.checkHost(address.host!, address.port!);
      return new Broker((await import('mqtt')).connect, address);
    },
    close: (opened) => opened.close(),
  });
}

function addressOf(text: string): IClientOptions {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const protocol = url?.protocol.slice(0, -1) ?? '';
  if (!url?.hostname || !Object.hasOwn(DEFAULT_PORTS, protocol)) {
    // The URL is not quoted, since it may hold a password.
    throw new FanfoldError('INVALID', 'url must be mqtt://, mqtts://, ws:// or wss://, and then a host');
  }
  return {
    protocol: protocol as IClientOptions['protocol'],
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port) || DEFAULT_PORTS[protocol],
    ...(protocol.startsWith('ws') && { path: url.pathname + url.search }),
    ...(url.username && { username: unescape(url.username) }),
    ...(url.password && { password: unescape(url.password) }),
  };
}
