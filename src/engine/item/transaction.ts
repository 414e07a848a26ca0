import { z } from 'zod';
import { runGraph, type GraphHost } from '../graph';
import { failuresOf } from '../outcome';
import { hasWrites, outputName, type PlanNode, type TransactionNode } from '../plan';
import { INTERRUPTED, type NodeRun, type Scope } from '../run';
import { addMarks, markOf, statusOf, type Tallies } from '../loop/tally';
import { isolationField, runTransaction } from '../../nodes/sql/transaction';
import type { Failure } from '../../platform/values/errors';
import type { Awaitable } from '../../platform/values/value';
import { parseConfig } from './prepared-node';
import type { RunContext } from './context';
import { Interrupt } from './interrupt';
import { attemptCall } from './step';

const configSchema = z.object({
  url: z.string().optional(),
  connection: z.string().optional(),
  isolation: isolationField,
});

/**
 * Runs a body on one connection. Its run is committed along with its rows, as a receipt, so that an
 * attempt which follows a crash finds it there and repeats nothing.
 */
export function attemptTransaction(
  context: RunContext,
  node: TransactionNode,
  scope: Scope,
  hostAt: (context: RunContext) => GraphHost,
): Awaitable<NodeRun> {
  const { store } = context.job.services;
  return attemptCall(context, node, scope, async (call, config) => {
    const target = parseConfig(configSchema, config);
    const { signal, idempotencyKey: key } = call;
    const interrupt = new Interrupt();
    if (signal.aborted) return INTERRUPTED;
    signal.addEventListener('abort', () => interrupt.fire());

    const receipt = await (context.job.transport?.runTransaction ?? runTransaction)(
      call,
      { ...target, key },
      async (transaction) => {
        const inner: Scope = { parent: scope, outputs: {} };
        const run = conclude(
          node,
          inner,
          await runGraph(
            node.body,
            inner,
            hostAt({ ...context, interrupt, transaction, bookmark: undefined }),
          ),
        );
        return { commit: run.status === 'completed', receipt: await store.write(run) };
      },
    );
    return { ...(await store.read<NodeRun>(receipt)), receipt };
  });
}

function conclude(node: TransactionNode, { outputs }: Scope, body: NodeRun[]): NodeRun {
  if (body.some(({ status }) => status === 'interrupted')) return INTERRUPTED;
  const inner: Tallies = {};
  addMarks(inner, node.body, body.map(markOf));

  const failures = failuresOf(node.body, body);
  const error = failures.fatal ?? failures.error ?? toleratedFailure(inner);
  if (error) {
    // What was read or committed is void, but a LoopResult still says which item failed.
    const exports = Object.fromEntries(Object.entries(outputs).filter(([, output]) => output.loop));
    return { status: 'failed', error, inner, body, exports };
  }

  const staged = Object.assign({}, ...body.map((run) => run.staged)) as NodeRun['staged'];
  const output = outputs[outputName(node.body.at(-1)!)] ?? { result: null };
  const { skips } = body.find((run) => run.dryRun?.ended) ?? {};
  const resent = body.some((run) => run.resent) || undefined;
  const cutByTrial = body.find((run) => run.cutByTrial)?.cutByTrial;
  const hasWritten = (part: PlanNode, at: number): boolean =>
    part.kind === 'step' && hasWrites(part) && body[at].status === 'completed';
  // What it did to make room for all the items must not stand with only some.
  if (cutByTrial && node.body.some(hasWritten))
    return {
      status: 'skipped',
      leads: true,
      heldBack: { loop: cutByTrial, cause: 'trial' },
      inner,
      body,
      cutByTrial,
    };
  return { status: 'completed', output, inner, body, exports: outputs, staged, resent, skips, cutByTrial };
}

/** Any failure rolls back, even one that a loop's error mode went past. */
function toleratedFailure(tallies: Tallies): Failure | undefined {
  for (const [name, tally] of Object.entries(tallies)) {
    if (tally.failed) return { code: 'SQL', message: `rolled back, since ${name}: ${statusOf(tally).error}` };
  }
}
