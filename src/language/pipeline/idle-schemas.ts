import { Schema } from '../schemas/schema';
import { isJsonObject, type Json } from '../../platform/values/value';
import { ask, placeOf, type Drafts } from './draft';
import type { Findings } from './findings';

/** JSON Schema passes over a keyword that it does not know, so a mistyped one would let bad data through unseen. */
export function warnOfIdleSchemas(document: Json, drafts: Drafts, findings: Findings): void {
  const input = isJsonObject(document) ? document.input : undefined;
  for (const reason of (input !== undefined && ask(() => Schema.of(input).ignored)) || [])
    findings.add('NO_EFFECT', { path: ['input'] }, `input: ${reason}.`);
  for (const draft of drafts.all) {
    for (const reason of ask(() => draft.type?.idleSettings?.(draft.config)) ?? [])
      findings.add('NO_EFFECT', placeOf(draft, 'config'), `config: ${reason}.`);
  }
}

export function refuseMistypedInput(document: Json, findings: Findings): void {
  const input = isJsonObject(document) ? document.input : undefined;
  const reason = input !== undefined && ask(() => Schema.of(input).mistyped);
  if (reason) findings.add('INVALID', { path: ['input'] }, `input: ${reason}.`);
}
