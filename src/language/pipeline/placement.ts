import type { ConsumerDefinition } from '../../nodes/define';
import type { LoopVariable } from '../../engine/plan';
import { LIMITS } from '../../platform/values/limits';
import { ancestorsOf, ask, loopsAround, placeOf, type Draft } from './draft';
import type { Findings } from './findings';

export const GLOBAL_VARIABLES = ['node', 'input', 'trigger', 'vars', 'execution'];
/** Global too, but a pipeline has state only if it names this. */
export const STATE_VARIABLE = 'state';
export const LOOP_VARIABLES = ['item', 'index', 'key'];
const TAKEN_NAMES = [...GLOBAL_VARIABLES, ...LOOP_VARIABLES, STATE_VARIABLE, 'secret', '__proto__'];

interface Declared {
  name: string;
  field: string;
  of: LoopVariable['of'];
}

/** The variables that a loop adds by name. */
export function declaredBy({ config: { itemName, indexName, remember } }: Draft): Declared[] {
  const declared: Declared[] = remember ? [{ name: 'previous', field: 'remember', of: 'previous' }] : [];
  if (typeof itemName === 'string') {
    declared.push({ name: itemName, field: 'itemName', of: 'item' });
    declared.push({ name: `${itemName}Index`, field: 'itemName', of: 'index' });
  }
  if (typeof indexName === 'string') declared.push({ name: indexName, field: 'indexName', of: 'index' });
  return declared;
}

/** The named loop variables that a node sees. */
export function variablesOf(draft: Draft): Record<string, LoopVariable> {
  return Object.fromEntries(
    loopsAround(draft).flatMap((loop, depth) =>
      declaredBy(loop).map(({ name, of }) => [name, { depth, of }]),
    ),
  );
}

export function transactionAround(draft: Draft): Draft | undefined {
  return ancestorsOf(draft).find(({ kind }) => kind === 'transaction');
}

/** The rules that depend on which loops and transactions a node is in. */
export function checkPlacement(draft: Draft, findings: Findings): void {
  const loops = loopsAround(draft);
  if (draft.kind === 'loop') {
    checkVariableNames(draft, loops, findings);
    if (loops.length === LIMITS.loopDepth) {
      const message = `This loop is at level ${loops.length + 1}, and the limit is ${LIMITS.loopDepth} levels of loops.`;
      findings.add('NESTING_TOO_DEEP', placeOf(draft), message);
    }
  }
  for (const [field, mode] of Object.entries(draft.type?.fields ?? {})) {
    // A bulk row is made before there is a request, so a loop's variable keeps its name there.
    if (typeof mode !== 'object' || !(field in draft.config) || field === 'bulk') continue;
    const name = mode.deferred.find((each) => Object.hasOwn(variablesOf(draft), each));
    if (!name) continue;
    const message = `config.${field} has a $${name} of its own, so give the loop's variable another name.`;
    findings.add('INVALID', placeOf(draft, 'config', field), message);
  }
  const blocking = ask(() => draft.type?.blockingField?.(draft.config));
  if (blocking && loops.length) {
    const message = `${blocking} must be false inside a loop, where it would wait for items that cannot start.`;
    findings.add('BLOCKING_NODE_IN_LOOP', placeOf(draft, 'config', blocking), message);
  }
  if (draft.type?.role && draft.parent) {
    const message = `${draft.type.type} acts on the whole run, so it cannot be inside "${draft.parent.name}". Move it to the top level.`;
    findings.add('INVALID', placeOf(draft, 'type'), message);
  }
  const chunked = draft.type?.foreign && loops.find(({ config }) => config.dispatch === 'chunk');
  if (chunked) {
    const message = `config.dispatch cannot be chunk, since "${draft.name}" calls your own ${draft.type.foreign}, which takes a workflow. Use auto, activity or child.`;
    findings.add('INVALID', placeOf(chunked, 'config', 'dispatch'), message);
  }
  checkTransaction(draft, findings);
}

function checkVariableNames(loop: Draft, outer: Draft[], findings: Findings): void {
  const own = declaredBy(loop);
  const refused = new Set<string>();
  for (const { name, field } of own) {
    const owner = outer.find((each) => declaredBy(each).some((variable) => variable.name === name));
    let reason: string | undefined;
    if (TAKEN_NAMES.includes(name)) reason = 'is a built-in variable';
    else if (owner) reason = `is a variable of the outer loop "${owner.name}"`;
    else if (field !== 'remember' && name === 'previous' && loop.config.remember)
      reason = 'is what remember gives';
    else if (field === 'indexName' && name === loop.config.itemName) reason = 'is the itemName too';
    if (!reason || refused.has(field)) continue;
    refused.add(field);
    findings.add('INVALID', placeOf(loop, 'config', field), `config.${field}: "${name}" ${reason}.`);
  }
}

function checkTransaction(draft: Draft, findings: Findings): void {
  const { type, config } = draft;
  const transaction = transactionAround(draft);
  const waits = transaction && ask(() => type?.longestHoldMs?.(config)) !== undefined;
  if (type && transaction && (draft.kind === 'transaction' || waits)) {
    const message = `A ${type.type} node${type.callsOut && waits ? ' that may wait long' : ''} cannot be inside the transaction "${transaction.name}".`;
    findings.add('INVALID', placeOf(draft, 'type'), message);
  }
  if (transaction && (type as Partial<ConsumerDefinition> | undefined)?.batch?.goesLast) {
    const message = `A ${type!.type} node cannot be inside the transaction "${transaction.name}", which may yet roll back. Put it after that.`;
    findings.add('INVALID', placeOf(draft, 'type'), message);
  }
  if (type?.connectionField === undefined) return;
  const field =
    type.fields?.connection === 'connection' && 'connection' in config ? 'connection' : type.connectionField;
  if ((config[field] === undefined) === (transaction !== undefined)) return;
  const message = transaction
    ? `config.${field} must be left out: the node uses the connection of "${transaction.name}".`
    : `config.${field} is required outside a transaction.`;
  findings.add('INVALID', placeOf(draft, 'config', field), message);
}
