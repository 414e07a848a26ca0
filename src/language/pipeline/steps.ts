import { loopsAround, placeOf, type Draft } from './draft';
import type { Findings } from './findings';
import { transactionAround } from './placement';

/** Where `repeat`, `undo` and a node that skips its item may stand. */
export function checkSteps(draft: Draft, isStaged: boolean, findings: Findings): void {
  const { type, kind, settings, parent } = draft;
  if (!type) return;
  const refuse = (message: string, ...path: string[]): void =>
    findings.add('INVALID', placeOf(draft, ...path), message);
  const transaction = transactionAround(draft);
  const isUndo = parent?.kind === 'undo';

  if (settings?.readOnly && (kind !== 'step' || !type.callsOut || 'batch' in type))
    refuse(
      `settings.readOnly has no meaning here: ${type.type} is no call that could only read.`,
      'settings',
      'readOnly',
    );
  if (settings?.repeat === 'untilDone' || settings?.repeat === 'never') {
    const why =
      (kind === 'loop' && 'put it on the nodes of the body') ||
      (!type.callsOut && `${type.type} does not call out`) ||
      (isStaged && 'a value that is staged is committed once as it is') ||
      (transaction && `put it on the transaction "${transaction.name}"`) ||
      (isUndo && 'an undo runs once for each effect as it is');
    if (why) refuse(`settings.repeat has no meaning here: ${why}.`, 'settings', 'repeat');
  }
  if (draft.undo) {
    const why =
      (isUndo && 'an undo cannot be undone') ||
      (kind === 'end' && 'put it on the For-Each') ||
      (!loopsAround(draft).length && 'it runs when an item fails, and this node is in no loop') ||
      (isStaged && 'what a failed item staged is never committed') ||
      (transaction && `put it on the transaction "${transaction.name}"`);
    if (why) refuse(`undo has no meaning here: ${why}.`, 'undo');
  }
  if (isUndo && (kind !== 'step' || type.branches || type.skipsItem)) {
    refuse(`An undo is a plain list of steps, and cannot hold a ${type.type} node.`, 'type');
  } else if (isUndo && draft.after !== undefined) {
    refuse('The nodes of an undo run in the order listed, and take no "after".', 'after');
  } else if (type.skipsItem && parent?.kind !== 'loop') {
    refuse(`A ${type.type} node ends its item, so it must stand directly in a loop's body.`, 'type');
  }
}
