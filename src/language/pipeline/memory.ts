import type { ConsumerDefinition } from '../../nodes/define';
import type { Json } from '../../platform/values/value';
import { isTemplate, compileTemplate } from '../expressions/template';
import type { Reference } from '../expressions/types';
import { bulkOf } from './bulk';
import { type Draft, placeOf, loopsAround } from './draft';
import type { Findings } from './findings';
import { transactionAround } from './placement';

/** Where `remember`, `onRemoved` and `settings.once` may stand. */
export function checkMemory(draft: Draft, isStaged: boolean, findings: Findings): void {
  const { type, kind, config, settings, parent } = draft;
  const refuse = (message: string, ...path: string[]): void =>
    findings.add('INVALID', placeOf(draft, ...path), message);

  if (kind === 'loop' && config.remember) {
    const why =
      (isTemplate(config.remember) && 'it is true, false or an object, and no template') ||
      (parent && 'only an outermost loop, outside any transaction, can remember its items') ||
      (config.itemKey === undefined && 'it needs an itemKey to know the items by in the next run') ||
      (config.onDuplicate === 'run' && 'a key is remembered once, so onDuplicate cannot be run');
    if (why) refuse(`config.remember: ${why}.`, 'config', 'remember');
  }
  if (draft.body.some(({ onRemoval }) => onRemoval) && !config.remember)
    refuse('onRemoved needs remember, by which the loop knows what its source has lost.', 'onRemoved');

  const replaced = (type as Partial<ConsumerDefinition> | undefined)?.batch?.replaces;
  const [outermost] = loopsAround(draft);
  if (replaced && outermost?.config.remember && !variesWithRunOrItem(config[replaced] ?? null)) {
    const message = `"${outermost.name}" runs only the items that have changed, so this file would lose all the others. Write it outside the loop, or let its ${replaced} depend on the item or the run.`;
    refuse(message, 'config', replaced);
  }

  if (!settings?.once || !type) return;
  const why =
    ((kind !== 'step' || !type.callsOut || isStaged || 'batch' in type) &&
      `${type.type} makes no call that steps could share`) ||
    (bulkOf(draft) && 'a bulk node has no call of its own for an item') ||
    (transactionAround(draft) && 'a transaction may be rolled back') ||
    ((draft.undo ?? parent?.kind === 'undo') && 'a call that other items share cannot be undone');
  if (why) refuse(`settings.once has no meaning here: ${why}.`, 'settings', 'once');
}

function variesWithRunOrItem(template: Json): boolean {
  const isFixed = ({ variable, member }: Reference): boolean =>
    variable === 'vars' ||
    variable === 'secret' ||
    (variable === 'execution' && member !== 'id' && member !== 'startedAt');
  return !compileTemplate(template).references.every(isFixed) || /\bnow\b["(]/.test(JSON.stringify(template));
}
