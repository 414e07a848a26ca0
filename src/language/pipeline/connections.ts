import { connectionSchema } from '../../nodes/connections/schema';
import { compileTemplate, isTemplate } from '../expressions/template';
import type { Path } from '../expressions/types';
import { isObject } from '../../platform/values/collection';
import { didYouMean } from '../../platform/values/suggest';
import type { Json, JsonObject } from '../../platform/values/value';
import { placeOf, type Draft } from './draft';
import { formatPath, type Findings } from './findings';
import { mismatches } from './shape';

/** Checks the document's `connections`, and the names by which its nodes ask for them. */
export function checkConnections(document: Json, drafts: Draft[], findings: Findings): void {
  const written = (document as JsonObject | null)?.connections ?? {};
  if (!isObject(written)) return;
  for (const [name, settings] of Object.entries(written as JsonObject))
    checkSettings(settings, ['connections', name], findings);

  const names = Object.keys(written);
  for (const draft of drafts) {
    for (const [field, mode] of Object.entries(draft.type?.fields ?? {})) {
      const name = draft.config[field];
      if (mode !== 'connection' || typeof name !== 'string' || isTemplate(name) || names.includes(name))
        continue;
      const hint = didYouMean(name, names) || ' Declare it under "connections".';
      findings.add('INVALID', placeOf(draft, 'config', field), `There is no connection "${name}".${hint}`);
    }
  }
}

function checkSettings(settings: Json, prefix: Path, findings: Findings): void {
  for (const { path, message, atKey } of mismatches(connectionSchema, settings, {
    prefix,
    isEvaluated: () => true,
  }))
    findings.add('INVALID', { path: [...prefix, ...path], atKey }, message);

  if (isTemplate((settings as JsonObject | null)?.repeat ?? null))
    findings.add(
      'INVALID',
      { path: [...prefix, 'repeat'] },
      'repeat is fixed before the run, so it cannot be a template.',
    );
  const { references, problems } = compileTemplate(settings);
  const unknown = references
    .filter(({ variable, bare }) => bare || !['vars', 'secret', '*'].includes(variable))
    .map(({ path }) => ({ path, message: 'A connection can read only $vars and $secret.' }));
  for (const { path, message } of [...problems, ...unknown]) {
    const whole = [...prefix, ...path];
    findings.add('BAD_EXPRESSION', { path: whole }, `${formatPath(whole)}: ${message}`);
  }
}
