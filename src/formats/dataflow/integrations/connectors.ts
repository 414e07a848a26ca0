import { isJsonObject } from '../../../platform/values/value';
import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { limitFields } from '../../../nodes/connections/schema';
import { formatFinding, parseText } from '../../../language/pipeline';
import { FanfoldError, messageOf } from '../../../platform/values/errors';
import { didYouMean } from '../../../platform/values/suggest';
import { rule, rulesByName } from '../rule';
import { closed, parseOrRefuse } from '../settings';

const http = closed({
  base_url: z.url({ protocol: /^https?$/, error: 'expected a URL that starts with http:// or https://' }),
  headers: rulesByName({ recorded: false }),
  /** As a connection's, with a rule for each value. */
  auth: rulesByName({ recorded: false }),
  ...limitFields,
});

const kafka = closed({
  brokers: z.array(z.string().regex(/^[^\s/,]+:\d+$/, 'expected host:port')).min(1),
  ssl: z.boolean().default(false),
  sasl: closed({
    mechanism: z.enum(['plain', 'scram-sha-256', 'scram-sha-512']),
    username: rule,
    password: rule,
  }).optional(),
});

export type HttpConnector = z.output<typeof http>;
export type KafkaConnector = z.output<typeof kafka>;

/** Connectors by name, as a connectors file has them. */
export type ConnectorsConfig = Record<string, z.input<typeof http> | z.input<typeof kafka>>;

/** The servers that a worker's integrations may call. They are the worker's own, and never reach a history. */
export class Connectors {
  private readonly byName = new Map<string, HttpConnector | KafkaConnector>();

  constructor(config: unknown = {}) {
    if (!isJsonObject(config))
      throw new FanfoldError(
        'INVALID',
        'Connectors must be an object, such as {"crm": {"base_url": "https://…"}}',
      );
    for (const [name, written] of Object.entries(config)) {
      const schema = isJsonObject(written) && 'brokers' in written ? kafka : http;
      this.byName.set(name, parseOrRefuse(schema, written, `The connector "${name}" is invalid`));
    }
  }

  http(name: string): HttpConnector {
    const connector = this.get(name);
    if ('base_url' in connector) return connector;
    throw new FanfoldError('VALIDATION_ERROR', `the connector "${name}" has no "base_url"`);
  }

  kafka(name: string): KafkaConnector {
    const connector = this.get(name);
    if ('brokers' in connector) return connector;
    throw new FanfoldError('VALIDATION_ERROR', `the connector "${name}" has no "brokers"`);
  }

  private get(name: string): HttpConnector | KafkaConnector {
    const connector = this.byName.get(name);
    if (connector) return connector;
    const hint =
      didYouMean(name, [...this.byName.keys()]) || ' Declare it in the file given as --connectors.';
    throw new FanfoldError('FUNCTION_NOT_FOUND', `the worker has no connector "${name}".${hint}`);
  }
}

/** Connectors from their config, or from a file that has it in JSON or YAML. */
export async function readConnectors(source?: string | ConnectorsConfig): Promise<Connectors> {
  if (typeof source !== 'string') return new Connectors(source);
  const text = await readFile(source)
    .then((bytes) => new TextDecoder('utf-8', { fatal: true }).decode(bytes))
    .catch((cause: unknown) =>
      Promise.reject(new FanfoldError('FILE', `Cannot read ${source}: ${messageOf(cause)}`, { cause })),
    );
  const { value, findings } = parseText(text);
  if (findings.length)
    throw new FanfoldError('INVALID', findings.map((finding) => formatFinding(finding, source)).join('\n'));
  return new Connectors(value);
}
