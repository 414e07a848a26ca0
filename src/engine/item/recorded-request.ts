import { parseFields } from '../../language/schemas/fields';
import type { NodeContext, StepDefinition } from '../../nodes/define';
import type { Message, Outgoing } from '../../nodes/http/outgoing';
import { recordOf } from '../../nodes/http/record';
import { StoreError } from '../../platform/store/objects';
import { isObject } from '../../platform/values/collection';
import { HELD_BACK, type Failure } from '../../platform/values/errors';
import { needsResultOf } from '../../platform/values/placeholders';
import type { Value, ValueObject } from '../../platform/values/value';
import type { NodeRun } from '../run';
import type { RunContext } from './context';
import type { PreparedNode } from './prepared-node';
import type { Secrets } from './secrets';
import type { ScopeVariables } from './variables';

/** Shorter text would turn up by chance. */
const SHORTEST_DERIVED = 4;

/** An attempt at a node, as far as its record needs it. */
export interface RecordedCall extends NodeContext {
  readonly context: RunContext;
  readonly prepared: PreparedNode;
  readonly scopeVariables: ScopeVariables;
  readonly config?: ValueObject;
  /** The first and the latest HTTP request that it has made. */
  readonly firstRequest?: Message;
  readonly latestRequest?: Message;
  /** For a bulk node: the call that carried its row, or itself if it is that call. */
  readonly carrier?: RecordedCall;
}

const sharedRequests = new WeakMap<RecordedCall, Promise<string>>();

/** The run, with its request if it has failed or the history is full. In a dry run, a failure may be none. */
export async function withRequest(call: RecordedCall, run: NodeRun): Promise<NodeRun> {
  const reason = run.error && whyItCannotGoOn(call, run.error);
  if (reason) return { status: 'skipped', skips: `${call.node}: ${reason}`, dryRun: { ended: 1, reason } };
  const { carrier, context } = call;
  if (!(carrier ?? call).config || context.job.plan.outline.historyDetail === 'minimal') return run;
  if (!carrier)
    return {
      ...run,
      request: await describeRequest(call, run.error ? call.latestRequest : call.firstRequest),
    };
  // A copy for each row would take room by the square of their number.
  if (!sharedRequests.has(carrier))
    sharedRequests.set(
      carrier,
      describeRequest(carrier, carrier.firstRequest).then((request) =>
        context.job.services.store.write(request),
      ),
    );
  return { ...run, request: await sharedRequests.get(carrier) };
}

/** What a call sends, with `***` for each secret: its HTTP request, or else its evaluated config. */
export async function describeRequest(
  call: RecordedCall,
  message: Message | undefined,
  { config = call.config!, outgoing }: { config?: ValueObject; outgoing?: Outgoing } = {},
): Promise<ValueObject> {
  const { prepared, scopeVariables, context } = call;
  const { transport, connections } = context.job;
  // This adds the fields that a commit evaluates only once.
  const fields = await prepared.request(scopeVariables.masked(), config);
  const masked = { ...config, ...fields };
  const sent = await httpRecordOf(call, message, outgoing);
  let request = sent ?? { ...fields, ...config };
  if (prepared.secrets) {
    const { secrets } = prepared;
    const pairs = [[config, masked], ...(await connections.realAndMasked(config.connection))];
    const derived = pairs.flatMap(([real, other]) => derivedIn(secrets, real, other));
    request = secrets.including(derived).hide(request);
  }
  if (sent && transport?.placeholders) request.url = transport.placeholders.readable(request.url as string);
  return transport?.holdsBack?.(prepared.node, prepared.definition, config)
    ? { ...request, sent: false }
    : request;
}

/** Undefined for other nodes, and for a config that makes no request. */
async function httpRecordOf(
  call: RecordedCall,
  message?: Message,
  outgoing?: Outgoing,
): Promise<ValueObject | undefined> {
  const definition = call.prepared.definition as StepDefinition | undefined;
  if (!definition?.httpRequest) return undefined;
  try {
    return recordOf(
      message ?? (await definition.httpRequest(definition.config.parse(call.config), call)),
      call.config!.body ?? null,
      outgoing,
    );
  } catch (error) {
    if (error instanceof StoreError) throw error;
  }
}

/** The texts that templates have made of secrets, such as a signature. They differ when the secrets are masked. */
function derivedIn(secrets: Secrets, real: Value, masked: Value | undefined): string[] {
  if (real === masked) return [];
  if (Array.isArray(real) || isObject(real))
    return Object.entries(real).flatMap(([key, member]) =>
      derivedIn(secrets, member, (masked as ValueObject | undefined)?.[key]),
    );
  if (typeof real !== 'string' && typeof real !== 'number') return [];
  const [text, other] = [`${real}`, typeof masked === 'string' ? masked : ''];
  if (secrets.hideText(text) === other) return [];
  // Whole words are compared, since two digests may begin alike.
  const [words, others] = [text, other].map((each) => each.split(/(?<=[\s=&?:"])|(?=[\s&"])/));
  while (words.length && words[0] === others[0]) for (const list of [words, others]) list.shift();
  while (words.length && words.at(-1) === others.at(-1)) for (const list of [words, others]) list.pop();
  return [words.join('')].filter(({ length }) => length >= SHORTEST_DERIVED);
}

/** In a dry run: the reason, if all that is wrong is that a value was held back. */
function whyItCannotGoOn(
  { context, prepared, config }: RecordedCall,
  { code, message }: Failure,
): string | undefined {
  const placeholders = context.job.transport?.placeholders;
  if (!placeholders) return undefined;
  if (code === HELD_BACK) return message;
  if (!config || (code !== 'EXPRESSION' && code !== 'INVALID_ITEM')) return undefined;
  const issues = (prepared.definition && parseFields(prepared.definition.config, config).error?.issues) ?? [];
  const refused = issues.map(({ path }) =>
    path.reduce<Value>((value, key) => (value as ValueObject | null)?.[key as string] ?? null, config),
  );
  const node = placeholders.nodeIn(code === 'EXPRESSION' ? [...refused, message] : config);
  return node && needsResultOf(node).message;
}
