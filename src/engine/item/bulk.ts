import { createHash } from 'node:crypto';
import type { StepNode } from '../plan';
import { INTERRUPTED, type NodeRun } from '../run';
import type { StepDefinition } from '../../nodes/define';
import { materialize } from '../../platform/values/collection';
import { andThen, type Awaitable, type Json } from '../../platform/values/value';
import { Call } from './call';
import { parseConfig } from './prepared-node';
import { awaitTurn } from './surroundings';

interface Row {
  call: Call;
  value: Json;
  key: string;
  resolve(run: NodeRun): void;
  reject(error: unknown): void;
}

/** One item's attempt at a bulk node: it makes its row, and waits for the request that carries it. */
export function joinRequest(call: Call): Awaitable<NodeRun> {
  const { around, prepared, scope, idempotencyKey: key } = call;
  const { name, bulk } = prepared.node as StepNode;
  const made = prepared.rowTemplate.evaluate(call.scopeVariables.with({ idempotencyKey: key }));
  return andThen(
    andThen(made, materialize),
    (value) =>
      new Promise<NodeRun>((resolve, reject) => {
        around.groups!.add<Row>(name, scope.item!, { call, value, key, resolve, reject }, bulk!, send);
      }),
  );
}

/** Makes one call for many rows, in the place of the first, and gives each its own outcome. */
async function send(rows: Row[]): Promise<Row[]> {
  const [{ call: first }] = rows;
  const { around, prepared, scope } = first;
  const definition = prepared.definition as StepDefinition;
  const request = {
    key: createHash('sha256')
      .update(rows.map(({ key }) => key).join())
      .digest('hex')
      .slice(0, 32),
    mayBeUnderWay: rows.some(({ call }) => call.mayBeUnderWay),
    variables: { rows: rows.map(({ value }) => value) },
  };
  const failed: Row[] = [];

  async function settleRows(call: Call): Promise<NodeRun> {
    const config = parseConfig(definition.config, await prepared.config(call.scopeVariables));
    const read = await definition.runBulk!(config, call);
    for (const [at, row] of rows.entries()) {
      try {
        const result = read(row.value, at);
        row.resolve(call.completed(result instanceof Promise ? await result : result));
      } catch (error) {
        failed.push(row);
        row.reject(error);
      }
    }
    return { status: 'completed' };
  }

  try {
    await awaitTurn(around, 'request');
    const run = around.interrupt.fired
      ? INTERRUPTED
      : await Call.unconditional(around, prepared.node, scope, settleRows, request);
    if (run.status === 'completed') return failed;
    for (const row of rows) row.resolve({ ...run, error: run.error && { ...run.error } });
  } catch (error) {
    for (const row of rows) row.reject(error);
  }
  return rows;
}
