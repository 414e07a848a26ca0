import type { openConnection } from '../../nodes/connections/open';
import type { NodeContext, NodeDefinition } from '../../nodes/define';
import type { Sender } from '../../nodes/http/deliver';
import type { Outgoing } from '../../nodes/http/outgoing';
import type { runTransaction } from '../../nodes/sql/transaction';
import type { Placeholders } from '../../platform/values/placeholders';
import type { ValueObject } from '../../platform/values/value';
import type { PlanNode, StepNode } from '../plan';
import type { DryCounts } from '../dry-counts';
import type { Scope } from '../run';

/**
 * What takes the place of the outside world, in a dry run or a simulation. The engine reaches a node's code only through
 * the definition that `standIn` gives, so no road to a call can go around it.
 */
export interface Transport {
  standIn(node: StepNode, definition: NodeDefinition): NodeDefinition;
  runTransaction: typeof runTransaction;
  openConnection?: typeof openConnection;
  /** Whether this call is recorded as one that was not sent. */
  holdsBack?(node: PlanNode, definition: NodeDefinition | undefined, config: ValueObject): boolean;
  readonly placeholders?: Placeholders;
}

/** What a stand-in has beyond a node's own context. */
export interface StandInContext extends NodeContext {
  readonly scope: Scope;
  /** Its config as it was evaluated. A commit of a batch has none. */
  readonly config?: ValueObject;
  dryCounts?: DryCounts;
  reply?: Sender['reply'];
  /** The request as it is recorded: the latest if it has made any. With `config`, that in place of its own. */
  describeRequest(given?: { config?: ValueObject; outgoing?: Outgoing }): Promise<ValueObject>;
}
