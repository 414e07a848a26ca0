import { hash } from 'node:crypto';
import type { StepNode } from '../plan';
import { INTERRUPTED, type Group, type Item, type NodeRun } from '../run';
import type { StepDefinition } from '../../nodes/define';
import { materialize } from '../../platform/values/collection';
import { andThen, type Awaitable, type Json } from '../../platform/values/value';
import { Call } from './call';
import { PARKED, type Parking } from './parking';
import { parseConfig } from './prepared-node';
import { awaitServer } from './resend';
import { mustNotRepeat } from '../decide';
import { unknownOutcome } from './step-attempt';

interface Row {
  call: Call;
  item: Item;
  value: Json;
  key: string;
  waiter: Pick<Parking, 'resolve' | 'reject'>;
}

/** One item's attempt at a bulk node: it makes its row, and waits for the request that carries it. */
export function joinRequest(call: Call): Awaitable<NodeRun> {
  const { context, prepared, scope, idempotencyKey: key } = call;
  const { name, bulk } = prepared.node as StepNode;
  const { state, resent, group } = call.attempt!.step;
  const made = prepared.rowTemplate.evaluate(call.scopeVariables.with({ idempotencyKey: key }));
  return andThen(andThen(made, materialize), (value) => {
    const join = (waiter: Row['waiter']): void => {
      const row = { call, item: scope.item!, value, key, waiter };
      context.groups!.add(name, row, bulk!, send, state || resent ? group : undefined);
    };
    if (!context.parking?.park(call))
      return new Promise<NodeRun>((resolve, reject) => join({ resolve, reject }));
    join(context.parking);
    return PARKED;
  });
}

/** Makes one call for many rows, in the place of the first, and gives each its own outcome. */
async function send(rows: Row[]): Promise<Row[]> {
  const [{ call: first }] = rows;
  const { context, prepared, scope } = first;
  // The last row may be in the middle of its first pass.
  await Promise.resolve();
  if (context.interrupt.fired) {
    for (const { waiter } of rows) waiter.resolve(INTERRUPTED);
    return [];
  }
  const definition = prepared.definition as StepDefinition;
  const calls = rows.map(({ call }) => call);
  const group: Group = [hash('sha256', rows.map(({ key }) => key).join()).slice(0, 32), rows.length];
  // Only under the same key can the other side tell that it has had these rows.
  const isSplit = ({ attempt }: Call): boolean =>
    attempt!.isInDoubt && mustNotRepeat(attempt!.rules) && attempt!.step.group?.[0] !== group[0];
  if (calls.some(isSplit)) {
    for (const { call, waiter } of rows) {
      call.attempt!.step.state = 'unknown';
      waiter.resolve(unknownOutcome('its request got no answer, and cannot be made of the same rows again'));
    }
    return rows;
  }
  const request = {
    key: group[0],
    mayBeUnderWay: calls.some((call) => call.mayBeUnderWay),
    variables: { rows: rows.map(({ value }) => value) },
    rows: calls,
  };
  const failed: Row[] = [];

  async function settleRows(call: Call): Promise<NodeRun> {
    for (const each of [call, ...calls]) each.carrier = call;
    call.config = await prepared.config(call.scopeVariables);
    const config = parseConfig(definition.config, call.config);
    await call.supervisor.waitFor(awaitServer(calls, call.config));
    await call.supervisor.waitFor(announce(calls, group));
    if (!definition.notesSending) call.noteSending();
    const read = await definition.runBulk!(config, call);
    // Whatever it says of each row, the server has answered.
    void first.visit?.end(undefined);
    for (let at = 0; at < rows.length; at++) {
      const row = rows[at];
      try {
        const result = read(row.value, at);
        row.waiter.resolve(call.completed(result instanceof Promise ? await result : result));
      } catch (error) {
        // The reply is to the very request that was in doubt, so it settles that.
        row.call.attempt!.clearDoubt();
        failed.push(row);
        row.waiter.reject(error);
      }
    }
    return { status: 'completed' };
  }

  try {
    const run = await Call.unconditional(context, prepared.node, scope, settleRows, request);
    if (run.status === 'completed') return failed;
    for (const row of rows) row.waiter.resolve({ ...run, error: run.error && { ...run.error } });
  } catch (error) {
    for (const row of rows) row.waiter.reject(error);
  }
  return rows;
}

/** Makes sure that no crash can hide which rows shared the request. */
async function announce(rows: Call[], group: Group): Promise<void> {
  const saves = new Set<Awaitable<void>>();
  for (const { attempt, context, node } of rows) {
    if (context.interrupt.fired) return;
    attempt!.begin();
    if (!attempt!.isWrite) continue;
    attempt!.step.group = group;
    saves.add(context.log!.saveSending(node));
  }
  for (const saving of saves) await saving;
}
