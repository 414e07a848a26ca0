import { createHash } from 'node:crypto';
import type { KafkaConfig, Producer } from 'kafkajs';
import type { Environment } from '../../../nodes/environment';
import { FanfoldError, messageOf } from '../../../platform/values/errors';
import { textOf } from '../json';
import { optional, rule } from '../rule';
import { closed } from '../settings';
import { defineIntegration, oneSpelling, within } from './define';

const TIMEOUT_MS = 30_000;

function producerFor(
  environment: Environment,
  config: KafkaConfig & { brokers: string[] },
): Promise<Producer> {
  for (const broker of config.brokers) {
    const colon = broker.lastIndexOf(':');
    environment.checkHost(broker.slice(0, colon), broker.slice(colon + 1));
  }
  const identity = createHash('sha256').update(JSON.stringify(config)).digest('hex');
  return environment.shared(`kafka ${identity}`, {
    async open() {
      const { Kafka, Partitioners, logLevel } = (await import('kafkajs')).default;
      // Temporal does the retrying. The one retry here lets the client look up a leader that has moved.
      const retry = { retries: 1, initialRetryTime: 50 };
      const kafka = new Kafka({
        ...config,
        clientId: 'fanfold',
        logLevel: logLevel.NOTHING,
        connectionTimeout: 10_000,
        retry,
      });
      const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner, retry });
      await producer.connect();
      return producer;
    },
    close: (producer) => producer.disconnect(),
  });
}

function explain(thrown: unknown): unknown {
  if (thrown instanceof FanfoldError) return thrown;
  let error = thrown as Error & { retriable?: boolean };
  while (error.name === 'KafkaJSNumberOfRetriesExceeded' && error.cause) error = error.cause as Error;
  const isConnection = /^KafkaJS(Connection|RequestTimeout|BrokerNotFound|NoBrokerAvailable)/.test(
    error.name,
  );
  const transient = isConnection || error.retriable === true;
  return new FanfoldError(isConnection ? 'CONNECTION' : 'KAFKA', `Kafka: ${messageOf(error)}`, {
    transient,
    cause: thrown,
  });
}

export const publish_kafka = defineIntegration({
  input: closed({
    connector: rule,
    topic: rule,
    key: optional(rule),
    key_logic: optional(rule),
    value: optional(rule),
    value_logic: optional(rule),
  }).superRefine(oneSpelling({ key_logic: 'key', value_logic: 'value' })),

  async run(input, call, outside) {
    const { brokers, ssl, sasl } = outside.connectors.kafka(textOf(input.connector.evaluate(call)));
    const login = sasl && {
      ...sasl,
      username: sasl.username.name(call, 'username'),
      password: sasl.password.name(call, 'password'),
    };
    const topic = input.topic.name(call, 'topic');
    const key = (input.key ?? input.key_logic)?.evaluate(call) ?? null;
    const value = input.value ?? input.value_logic;
    const record = {
      key: key === null ? null : textOf(key),
      value: JSON.stringify(value ? value.evaluate(call) : await outside.message()),
      headers: { 'idempotency-key': outside.idempotencyKey },
    };
    await within(TIMEOUT_MS, outside.signal, async () => {
      const producer = await producerFor(outside.environment, {
        brokers,
        ssl,
        sasl: login as KafkaConfig['sasl'],
      });
      await producer.send({ topic, messages: [record] });
    }).catch((error: unknown) => Promise.reject(explain(error)));
  },
});
