import { Semaphore } from 'async-mutex';
import type { IClientOptions, IConnackPacket, MqttClient } from 'mqtt';
import { FanfoldError, withNoEffect } from '../platform/values/errors';

const CONNECT_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 5000;
/** A broker that goes silent is given up after one and a half times this. */
const KEEPALIVE_SECONDS = 15;
/** MQTT 3.1.1 has no way to ask how many messages a broker takes at once. Beyond this, Mosquitto drops them. */
const USUAL_IN_FLIGHT = 20;

/** The CONNACK codes of 3.1.1 and of 5 for a version that the broker does not speak. */
const WRONG_VERSION: unknown[] = [1, 0x84];
/** Those for a wrong user name or password, and for a client that is not authorized or is banned. */
const REFUSALS: unknown[] = [4, 5, 0x86, 0x87, 0x8a];
/** The reason code for a message that is over a quota. */
const OVER_QUOTA = 0x97;

type ClientError = Error & { code?: unknown };
type Connect = (options: IClientOptions) => MqttClient;

export interface Message {
  topic: string;
  text: string;
  qos: 0 | 1 | 2;
  retain: boolean;
}

/** One connection. Once it is lost, all that waits for it fails. */
class Link {
  readonly client: MqttClient;
  readonly ready: Promise<void>;
  /** Why it was lost. */
  loss?: ClientError;
  /** The broker has accepted the socket. */
  wasReached = false;
  limits: NonNullable<IConnackPacket['properties']> = {};
  readonly slots = new Semaphore(USUAL_IN_FLIGHT);
  /** Fails each operation in flight, for which the client would wait until a reconnection. */
  private readonly waiting = new Set<(error: Error) => void>();

  constructor(connect: Connect, options: IClientOptions) {
    const client = (this.client = connect({
      ...options,
      reconnectPeriod: 0,
      connectTimeout: CONNECT_TIMEOUT_MS,
      keepalive: KEEPALIVE_SECONDS,
    }));
    client.stream.once('connect', () => (this.wasReached = true));
    this.ready = new Promise((resolve, reject) => {
      this.waiting.add(reject);
      client.once('connect', ({ properties = {} }) => {
        this.limits = properties;
        if (options.protocolVersion === 5) this.slots.setValue(properties.receiveMaximum ?? 65_535);
        resolve();
      });
    });
    client
      .on('error', (error) => this.lose(error))
      .on('disconnect', ({ reasonCode = 0 }) =>
        this.lose(new Error(`it closed the connection, with the reason code 0x${reasonCode.toString(16)}`)),
      )
      .on('close', () => this.lose(new Error('the connection was closed')));
  }

  send({ topic, text, qos, retain }: Message): Promise<void> {
    return new Promise((resolve, reject) => {
      this.waiting.add(reject);
      this.client.publish(topic, text, { qos, retain }, (error) => {
        this.waiting.delete(reject);
        if (error) reject(error);
        else resolve();
      });
    });
  }

  private lose(error: Error): void {
    this.loss ??= error;
    for (const reject of this.waiting) reject(this.loss);
    this.waiting.clear();
    this.client.end(true);
  }
}

/** A broker, over one connection. When that is lost the messages in flight fail, and the next makes a new one. */
export class Broker {
  private link?: Link;
  private opening?: Promise<Link>;
  private isClosed = false;

  constructor(
    private readonly connect: Connect,
    private readonly address: IClientOptions,
  ) {}

  async publish(message: Message, signal: AbortSignal): Promise<void> {
    const link = await this.connected().catch((error: ClientError) => Promise.reject(this.unsent(error)));
    const excess = excessOf(message, link.limits);
    if (excess) throw this.rejection(excess);
    const [, release] = message.qos ? await link.slots.acquire() : [];
    try {
      signal.throwIfAborted();
      if (link.loss) throw this.unsent(link.loss);
      await link.send(message).catch((error: ClientError) => {
        const isAnswer = !link.loss && typeof error.code === 'number';
        throw isAnswer ? this.rejection(error.message, error.code === OVER_QUOTA) : this.failure(error);
      });
    } finally {
      release?.();
    }
  }

  private connected(): Promise<Link> {
    if (this.link?.client.connected && !this.link.loss) return Promise.resolve(this.link);
    return (this.opening ??= this.open().finally(() => (this.opening = undefined)));
  }

  /** Only MQTT 5 tells of a message that is refused. An older broker says that it cannot speak it, or just hangs up. */
  private async open(): Promise<Link> {
    const dial = async (protocolVersion: 4 | 5): Promise<Link> => {
      const link = (this.link = new Link(this.connect, { ...this.address, protocolVersion }));
      await link.ready;
      return link;
    };
    return dial(5).catch((error: ClientError) => {
      const isOlder =
        typeof error.code === 'number' ? WRONG_VERSION.includes(error.code) : this.link!.wasReached;
      if (isOlder && !this.isClosed) return dial(4);
      throw error;
    });
  }

  private failure(error: ClientError): FanfoldError {
    const transient = !REFUSALS.includes(error.code);
    return new FanfoldError('CONNECTION', this.named(error.message || String(error.code)), { transient });
  }

  private unsent(error: ClientError): unknown {
    return withNoEffect(this.failure(error), true);
  }

  private rejection(cause: string, transient = false): FanfoldError {
    return new FanfoldError('REJECTED', this.named(cause), { transient, noEffect: true });
  }

  private named(cause: string): string {
    return `MQTT broker at ${this.address.host}:${this.address.port}: ${cause}`;
  }

  /** Disconnects in good order, so that messages at QoS 0, which nothing has waited for, are delivered. */
  async close(): Promise<void> {
    this.isClosed = true;
    const client = this.link?.client;
    if (!client || this.link!.loss) return;
    let limit: NodeJS.Timeout | undefined;
    await new Promise((resolve) => {
      limit = setTimeout(resolve, CLOSE_TIMEOUT_MS);
      client.end(!client.connected, resolve);
    });
    clearTimeout(limit);
    client.stream.destroy();
  }
}

/** What the broker has said that it does not take. It would drop the connection, and so fail the other items too. */
function excessOf({ topic, text, qos, retain }: Message, limits: Link['limits']): string | undefined {
  const { maximumQoS = 2, retainAvailable = true, maximumPacketSize } = limits;
  if (qos > maximumQoS) return `it takes no qos above ${maximumQoS}`;
  if (retain && !retainAvailable) return 'it retains no messages';
  if (maximumPacketSize === undefined) return undefined;
  // The topic's length, a packet's id and the length of its properties; before all that, its type and its length.
  const rest = Buffer.byteLength(topic) + Buffer.byteLength(text) + 2 + (qos ? 2 : 0) + 1;
  const bytes = 1 + Math.ceil(rest.toString(2).length / 7) + rest;
  return bytes > maximumPacketSize ? `it takes no packet above ${maximumPacketSize} bytes` : undefined;
}
