import { Connection, isGrpcServiceError, type TLSConfig } from '@temporalio/client';
import { loadClientConfigProfile, toClientOptions } from '@temporalio/envconfig';
import { NO_PROXY, isLoopback } from '../system/loopback';
import { FanfoldError, messageOf } from '../values/errors';

export interface Cluster {
  /** Spelt out, since the worker package's own types do not compile for those who check libraries. */
  connection: {
    address: string;
    tls?: TLSConfig | boolean | null;
    apiKey?: string;
    metadata?: Record<string, string | Buffer>;
    channelArgs?: Record<string, number>;
  };
  namespace: string;
}

interface ClusterOptions {
  address?: string;
  namespace?: string;
}

const ANSWER_TIMEOUT_MS = 5000;
// gRPC status codes.
const DEADLINE_EXCEEDED = 4;
const NOT_FOUND = 5;
const PERMISSION_DENIED = 7;
const UNAUTHENTICATED = 16;

/** The cluster that the options and the `TEMPORAL_*` settings name, once it has answered. */
export async function findCluster(options: ClusterOptions): Promise<Cluster> {
  const cluster = readSettings(options);
  await probe(cluster);
  return cluster;
}

function readSettings(options: ClusterOptions): Cluster {
  try {
    const profile = loadClientConfigProfile({ overrideEnvVars: variables() });
    if (!profile.tls?.clientCert !== !profile.tls?.clientKey)
      throw new Error('a client certificate and its key must be given together');
    const { connectionOptions, namespace } = toClientOptions(profile);
    const address = options.address || connectionOptions.address || 'localhost:7233';
    return {
      connection: {
        ...connectionOptions,
        address,
        channelArgs: isLoopback(address.replace(/:\d+$/, '')) ? NO_PROXY : undefined,
      },
      namespace: options.namespace || namespace || 'default',
    };
  } catch (cause) {
    throw new FanfoldError('CONNECTION', `The TEMPORAL_* settings cannot be used: ${messageOf(cause)}`, {
      cause,
    });
  }
}

/** The SDK takes any `TEMPORAL_TLS` but `true` and `1` for "off", and would then send the API key in the clear. */
function variables(): Record<string, string> {
  const given: Record<string, string> = {};
  for (const [name, value] of Object.entries(process.env)) if (value) given[name] = value;
  const tls = given.TEMPORAL_TLS?.toLowerCase();
  if (tls && !['true', '1', 'false', '0'].includes(tls))
    throw new Error(`TEMPORAL_TLS is "${given.TEMPORAL_TLS}", and must be true or false`);
  return tls ? { ...given, TEMPORAL_TLS: tls } : given;
}

/** One call without retries. The SDK's own way to connect waits out its timeout, and then gives no reason. */
async function probe({ connection: options, namespace }: Cluster): Promise<void> {
  let connection: Connection | undefined;
  try {
    connection = Connection.lazy({ ...options, interceptors: [] });
    const { workflowService } = connection;
    await connection.withDeadline(Date.now() + ANSWER_TIMEOUT_MS, () =>
      workflowService.describeNamespace({ namespace }),
    );
  } catch (cause) {
    throw new FanfoldError('CONNECTION', explain(cause, options.address, namespace), { cause });
  } finally {
    await connection?.close();
  }
}

function explain(error: unknown, address: string, namespace: string): string {
  const { code, details } = isGrpcServiceError(error) ? error : { code: 0, details: messageOf(error) };
  if (code === NOT_FOUND)
    return `Temporal at ${address} has no namespace "${namespace}". Check TEMPORAL_NAMESPACE.`;
  if (code === PERMISSION_DENIED || code === UNAUTHENTICATED)
    return `Temporal at ${address} refuses access to the namespace "${namespace}" (${details}). Check TEMPORAL_API_KEY and TEMPORAL_NAMESPACE.`;
  const reason = (code === DEADLINE_EXCEEDED ? `no answer in ${ANSWER_TIMEOUT_MS / 1000} s` : details)
    .replace(/^No connection established\. Last error: (Error: )?/, '')
    .replace(/\.? Resolution note: $/, '')
    .split('\n')[0];
  return `Cannot reach Temporal at ${address} (${reason}). Check TEMPORAL_ADDRESS and the TEMPORAL_TLS* settings.`;
}
