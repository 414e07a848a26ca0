import {
  callKindOf,
  type ConsumerDefinition,
  type NodeContext,
  type NodeDefinition,
  type StepDefinition,
} from '../../nodes/define';
import { portOf, toOutgoing } from '../../nodes/http/outgoing';
import { withSession } from '../../nodes/sql/connect';
import type { Transaction } from '../../nodes/sql/transaction';
import { Placeholders } from '../../platform/values/placeholders';
import type { Awaitable, JsonObject, ValueObject } from '../../platform/values/value';
import { allNodes, type LoopLimits, type LoopNode, type PlanNode, type StepNode } from '../plan';
import type { StandInContext, Transport } from './transport';

type Config = Record<string, unknown>;

/** Makes the reads, and gives a placeholder for every other call. */
export class DryRun implements Transport {
  readonly placeholders: Placeholders;

  /** Takes the nodes that it may hold back. */
  constructor(names: string[]) {
    this.placeholders = new Placeholders(names);
  }

  /** The one rule. Only what is known to be a read is let through, and a commit never is. */
  holdsBack(node: PlanNode, definition: NodeDefinition | undefined, config: ValueObject): boolean {
    if (!definition || definition.role === 'approval') return true;
    if (!definition.callsOut || 'batch' in definition) return definition.callsOut === true;
    return node.callKind !== 'read' && callKindOf(definition, config as JsonObject) !== 'read';
  }

  standIn(node: StepNode, definition: NodeDefinition): NodeDefinition {
    if ('batch' in definition) return definition.callsOut ? heldCommit(definition) : definition;
    const isHeld = (context: NodeContext): boolean => {
      const { config = {} } = context as StandInContext;
      if (this.holdsBack(node, definition, config)) return true;
      // The engine cannot see what a server or a plugin would make of a placeholder.
      if (definition.callsOut || definition.slow) this.placeholders.refuse(config);
      if (definition.callsOut) (context as StandInContext).dryCounts = { reads: 1 };
      return false;
    };
    return {
      ...definition,
      foreign: node.callKind === 'read' ? definition.foreign : undefined,
      run: (config, context) =>
        isHeld(context) ? hold(definition, config, context) : definition.run(config, context),
      async runBulk(config, context) {
        if (!isHeld(context)) return definition.runBulk!(config, context);
        const placeholder = await hold(definition, config, context);
        return () => placeholder;
      },
    };
  }

  /** Only reads get as far as the database, so none is begun. */
  readonly runTransaction: Transport['runTransaction'] = async (user, target, body) => {
    const reads: Pick<Transaction, 'use'> = { use: (_, work) => withSession(user, target, work) };
    return (await body(reads as Transaction)).receipt;
  };
}

function hold(definition: StepDefinition, config: Config, context: NodeContext): Awaitable<string> {
  const { node } = context;
  const held = (): string => {
    (context as StandInContext).dryCounts = { held: 1 };
    return Placeholders.of(node);
  };
  // A request that could not be sent fails here too.
  return (
    definition.httpRequest?.(config, context).then((message) => {
      const { url } = toOutgoing(message);
      context.environment.checkHost(url.hostname, portOf(url));
      context.setMetadata({
        status: Placeholders.of(node, 'status'),
        headers: Placeholders.of(node, 'headers'),
      });
      return held();
    }) ?? held()
  );
}

function heldCommit(definition: ConsumerDefinition): ConsumerDefinition {
  const commit: ConsumerDefinition['batch']['commit'] = async (batch, context) => {
    let rows = 0;
    for await (const page of batch.pages()) rows += page.length;
    (context as StandInContext).dryCounts = { held: rows };
    return Placeholders.of(context.node);
  };
  return { ...definition, batch: { ...definition.batch, commit } };
}

/** A budget would wait for a person, and a rate protects nobody where nothing is sent. */
export function dryLimits(loop: LoopNode, limits: LoopLimits): LoopLimits {
  const sends = [...allNodes(loop.body)].some(({ callKind }) => callKind === 'read');
  return { ...limits, budget: undefined, ratePerSecond: sends ? limits.ratePerSecond : undefined };
}
