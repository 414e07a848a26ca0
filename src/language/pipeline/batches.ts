import type { ConsumerDefinition } from '../../nodes/define';
import { ancestorsOf, isInside, loopsAround, placeOf, type Draft } from './draft';
import type { Findings } from './findings';
import { LOOP_VARIABLES, variablesOf } from './placement';
import type { Usage } from './usage';

export interface Staging {
  /** The loop whose End commits. */
  owner: Draft;
  staged: string[];
}

/** How a node stages its values, if it is a batch consumer inside a batch. */
export function stagingOf(draft: Draft, usages: Usage[], findings: Findings): Staging | undefined {
  const row = (draft.type as Partial<ConsumerDefinition> | undefined)?.batch?.row;
  const owner = row === undefined ? undefined : ownerOf(draft);
  if (row === undefined || !owner) return undefined;

  const variables = variablesOf(draft);
  const ownerDepth = loopsAround(owner).length;
  const varies = (name: string): boolean =>
    name === 'input' || LOOP_VARIABLES.includes(name) || variables[name]?.depth >= ownerDepth;

  const staged = new Set([row]);
  for (const { field, variables: used, nodes } of usages) {
    if (field === undefined) continue;
    if ([...used].some(varies) || [...nodes].some((node) => isInside(node, owner))) staged.add(field);
    if (staged.has(field) && used.has('secret')) {
      const message = `config.${field}: $secret cannot be read here, since this field is stored for each item until "${owner.name}" commits.`;
      findings.add('BAD_EXPRESSION', placeOf(draft, 'config', field), message);
    }
  }
  return { owner, staged: [...staged] };
}

function ownerOf(consumer: Draft): Draft | undefined {
  let owner: Draft | undefined;
  for (const outer of ancestorsOf(consumer)) {
    const { batchMode = 'auto' } = outer.config;
    if (outer.kind === 'undo') return undefined;
    if (outer.kind === 'loop') {
      if (batchMode === 'always' || (batchMode === 'auto' && !owner)) owner = outer;
    } else if (consumer.type!.connectionField) {
      // The connection is closed by the time that a loop around the transaction ends.
      owner = undefined;
    }
  }
  return owner;
}
