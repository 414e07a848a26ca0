import type { StandInContext, Transport } from '../../engine/item/transport';
import type { StepNode } from '../../engine/plan';
import { itemsOf } from '../../engine/run';
import type { Credential } from '../../nodes/connection';
import { openConnection } from '../../nodes/connections/open';
import type { ConsumerDefinition, NodeContext, NodeDefinition, StepDefinition } from '../../nodes/define';
import type { Outgoing } from '../../nodes/http/outgoing';
import type { Transaction } from '../../nodes/sql/transaction';
import { checkValue } from '../../platform/values/check';
import { copyOf, materialize } from '../../platform/values/collection';
import { FanfoldError } from '../../platform/values/errors';
import { didYouMean } from '../../platform/values/suggest';
import { setOwn, type Json, type Value, type ValueObject } from '../../platform/values/value';
import type { JumpingTime } from './jumping-time';
import { incomingFrom } from './reply';
import type { Mock, RecordedRequest, Simulation } from './types';

const TOKEN: Credential = { authorization: 'Bearer ***', accept() {}, refuse: () => false };

/** A whole value as plain JSON of its own, which a test may compare or change. */
export async function plain(value: Value): Promise<Json> {
  return JSON.parse(JSON.stringify(await materialize(value))) as Json;
}

/** Answers every call from a test's mocks, and keeps the requests. */
export class Mocks implements Transport {
  readonly requests: Simulation['requests'] = {};
  /** By node and item: its attempts, and how often each request has come. */
  private readonly seen = new Map<string, { attempts: Set<NodeContext>; requests: Map<string, number> }>();

  constructor(
    private readonly mocks: Record<string, Mock>,
    private readonly time: JumpingTime,
  ) {}

  standIn({ name }: StepNode, definition: NodeDefinition): NodeDefinition {
    if ('batch' in definition)
      return { ...definition, batch: { ...definition.batch, commit: this.commitOf(definition) } };
    if (definition.httpRequest) return this.overHttp(definition);
    const isApproval = definition.role === 'approval';
    if (!definition.callsOut && !isApproval)
      return definition.slow
        ? { ...definition, run: (config, context) => this.time.during(() => definition.run(config, context)) }
        : definition;

    const answer = async (context: NodeContext): Promise<Value> => {
      const request = await this.record(context);
      return isApproval && !this.has(name) ? null : resultFrom(await this.ask(context, request));
    };
    return {
      ...definition,
      foreign: undefined,
      notesSending: false,
      async run(config, context) {
        const result = await answer(context);
        const metadata = definition.metadataFor?.(config, result);
        if (metadata) context.setMetadata(metadata);
        return result;
      },
      async runBulk(_, context) {
        const results = await answer(context);
        return (_row, at) => (Array.isArray(results) ? (results[at] ?? null) : results);
      },
    };
  }

  readonly runTransaction: Transport['runTransaction'] = async (_user, _target, body) =>
    (await body({} as Transaction)).receipt;

  /** A mock needs no token, and has no limits. */
  readonly openConnection: Transport['openConnection'] = async (...settings) => {
    const { url, headers, authorize } = await openConnection(...settings);
    return { url, headers, authorize: authorize && (() => TOKEN), admit: () => () => {}, holdFor() {} };
  };

  /** The node's own code runs, so that its pages, conditions and rows are dealt with as ever. */
  private overHttp(definition: StepDefinition): StepDefinition {
    const mocked = (context: NodeContext): NodeContext =>
      Object.assign(context, {
        reply: async (outgoing: Outgoing) =>
          incomingFrom(await this.ask(context, await this.record(context, { outgoing }))),
      });
    return {
      ...definition,
      run: (config, context) => definition.run(config, mocked(context)),
      runBulk: (config, context) => definition.runBulk!(config, mocked(context)),
    };
  }

  private commitOf({ callsOut, batch: consumer }: ConsumerDefinition): ConsumerDefinition['batch']['commit'] {
    if (!callsOut) return (batch, context) => this.time.during(() => consumer.commit(batch, context));
    return async (batch, context) => {
      const rows: ValueObject[] = [];
      for await (const page of batch.pages()) for (const row of page) rows.push(row as ValueObject);
      const isAlone = (context as StandInContext).config !== undefined;
      for (const config of isAlone ? [undefined] : rows) await this.record(context, { config });
      const { row, replaces } = consumer;
      if (this.has(context.node)) {
        const whole = { ...(batch.shared as ValueObject), [row]: rows.map((each) => each[row]) };
        const request = await (context as StandInContext).describeRequest({ config: whole });
        return resultFrom(await this.ask(context, (await plain(request)) as RecordedRequest));
      }
      if (replaces === undefined) return { count: rows.length };
      const places = [
        ...new Set(
          (rows.length ? rows : [batch.shared as ValueObject]).flatMap((each) => each[replaces] ?? []),
        ),
      ];
      return {
        ...(places.length === 1 ? { [replaces]: places[0] } : { [`${replaces}s`]: places }),
        count: rows.length,
      };
    };
  }

  private has(node: string): boolean {
    return Object.hasOwn(this.mocks, node);
  }

  private async record(
    context: NodeContext,
    given?: Parameters<StandInContext['describeRequest']>[0],
  ): Promise<RecordedRequest> {
    const request = (await plain(
      await (context as StandInContext).describeRequest(given),
    )) as RecordedRequest;
    if (!Object.hasOwn(this.requests, context.node)) setOwn(this.requests, context.node, []);
    this.requests[context.node].push(request);
    return request;
  }

  private async ask(context: NodeContext, request: RecordedRequest): Promise<unknown> {
    const { node, scope } = context as StandInContext;
    if (!this.has(node)) {
      const hint = didYouMean(node, Object.keys(this.mocks)).replace('Did you mean', 'Is it the one called');
      throw new FanfoldError('MOCK', `it calls out, and has no mock.${hint}`, { noEffect: true });
    }
    const items = itemsOf(scope);
    const { value = null, index = null } = items.at(-1) ?? {};
    const attempt = this.attemptOf(
      JSON.stringify([node, ...items.map((item) => item.index)]),
      context,
      request,
    );
    const item = await plain(value);
    return this.time.during(() =>
      this.mocks[node](copyOf(request) as RecordedRequest, { item, index, attempt }),
    );
  }

  /** The pages of one attempt are each a first, and each round of a poll is one more. */
  private attemptOf(step: string, context: NodeContext, request: RecordedRequest): number {
    if (!this.seen.has(step)) this.seen.set(step, { attempts: new Set(), requests: new Map() });
    const { attempts, requests } = this.seen.get(step)!;
    const text = JSON.stringify({
      ...request,
      headers: { ...request.headers, 'idempotency-key': undefined },
    });
    requests.set(text, (requests.get(text) ?? 0) + 1);
    return Math.max(attempts.add(context).size, requests.get(text)!);
  }
}

/** The test may go on using what its mock gave. */
function resultFrom(given: unknown): Value {
  return copyOf(checkValue(given ?? null, 'what its mock gave'));
}
