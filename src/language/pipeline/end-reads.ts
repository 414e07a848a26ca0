import { mostErrorsUnder } from '../../engine/plan';
import type { Reference } from '../expressions/types';
import { didYouMean } from '../../platform/values/suggest';
import type { Draft, Drafts } from './draft';
import type { FindingCode } from './findings';
import { loopPolicySchema } from './structural-types';

const METADATA_FIELDS = [
  'count',
  'successCount',
  'errorCount',
  'skippedCount',
  'errors',
  'errorsTruncated',
  'partial',
  'stopReason',
];
const END_FIELDS = ['results', 'result', '_metadata', 'error', ...METADATA_FIELDS];

export interface Misreading {
  code: FindingCode;
  message: string;
}

/** A read of a loop's End that gives less than its writer expects, and no error to say so. */
export function misreadingOf(
  { member, fields, plucked }: Reference,
  { byName }: Drafts,
): Misreading | undefined {
  const end = byName.get(member!);
  const loop = end?.kind === 'end' ? end.parent : undefined;
  if (!fields || !loop || loop.end !== end) return undefined;

  const isMetadata = fields[0] === '_metadata' && fields.length > 1;
  const [field, known] = isMetadata ? [fields[1], METADATA_FIELDS] : [fields[0], END_FIELDS];
  if (!known.includes(field)) {
    const owner = isMetadata ? `The _metadata of "${member}"` : `"${member}"`;
    return {
      code: 'NO_EFFECT',
      message: `${owner} has no "${field}", so this is null.${didYouMean(field, known)}`,
    };
  }
  if (field === 'errors') return truncationIn(loop);
  const plucksEntries = plucked !== undefined && fields.length === 1 && /^results?$/.test(field);
  return plucksEntries ? absenceFrom(loop, plucked) : undefined;
}

function truncationIn({ name, config }: Draft): Misreading | undefined {
  const resultMode = loopPolicySchema.shape.resultMode.safeParse(config.resultMode).data ?? 'all';
  const most = mostErrorsUnder(resultMode);
  if (most === Infinity) return undefined;
  const message = `Under resultMode ${resultMode}, errors lists only the first ${most}. Set resultMode: errorsOnly on "${name}".`;
  return { code: 'ERRORS_TRUNCATED', message };
}

function absenceFrom({ name, body }: Draft, plucked: string): Misreading | undefined {
  const names = ['_loop', ...body.filter(({ orphan }) => !orphan).map((node) => (node.end ?? node).name!)];
  if (names.includes(plucked)) return undefined;
  const message = `The results of "${name}" have no "${plucked}", so pluck gives only nulls.`;
  return { code: 'NO_EFFECT', message: message + didYouMean(plucked, names.filter(Boolean)) };
}
