import type { Path, Reference } from '../expressions/types';
import { didYouMean } from '../../platform/values/suggest';
import type { Draft, Drafts } from './draft';
import type { FindingCode } from './findings';
import { loopPolicySchema } from './structural-types';
import type { Usage } from './usage';

const METADATA_FIELDS = [
  'count',
  'successCount',
  'errorCount',
  'skippedCount',
  'errors',
  'partial',
  'stopReason',
];
const END_FIELDS = ['results', 'result', '_metadata', 'error', ...METADATA_FIELDS];

export interface Misreading {
  code: FindingCode;
  message: string;
}

/** A read of a loop's End that could only give null. */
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
      // An earlier release had that field, and null is now the right answer.
      code: field === 'errorsTruncated' ? 'NO_EFFECT' : 'BAD_EXPRESSION',
      message: `${owner} has no "${field}", so this is null.${didYouMean(field, known)}`,
    };
  }
  const plucksEntries = plucked !== undefined && fields.length === 1 && /^results?$/.test(field);
  return plucksEntries ? absenceFrom(loop, plucked) : undefined;
}

function absenceFrom({ name, body }: Draft, plucked: string): Misreading | undefined {
  const names = ['_loop', ...body.filter(({ orphan }) => !orphan).map((node) => (node.end ?? node).name!)];
  if (names.includes(plucked)) return undefined;
  const message = `The results of "${name}" have no "${plucked}", so pluck gives only nulls.`;
  return { code: 'BAD_EXPRESSION', message: message + didYouMean(plucked, names.filter(Boolean)) };
}

/** A read of one node's output. */
export interface OutputRead {
  target: Draft;
  /** The constant members that are read of it. */
  fields: string[];
  /** Where in its field the read stands. Absent if it may as well be of another node. */
  path?: Path;
}

/** The outputs that a field, or a `when`, may read: by `$node`, or as `$input`. */
export function outputsRead(draft: Draft, { references, nodes, reader = draft }: Usage): OutputRead[] {
  const inputs = reader.edges.filter(({ orderOnly }) => !orderOnly).map(({ from }) => from.end ?? from);
  return references.flatMap(({ variable, member, bare, fields = [], path }) => {
    if (bare) return [];
    const named = [...nodes].filter(({ name }) => member === undefined || name === member);
    const targets =
      variable === 'node'
        ? named
        : variable === 'input'
          ? inputs
          : variable === '*'
            ? [...nodes, ...inputs]
            : [];
    return targets.map((target) => ({ target, fields, path: targets.length === 1 ? path : undefined }));
  });
}

/** The loop and the field of its LoopResult, if the read is of an End. There is no field if it is read whole. */
export function endReadIn({ target, fields }: OutputRead): { loop: Draft; field?: string } | undefined {
  if (target.parent?.end !== target) return undefined;
  return { loop: target.parent, field: (fields[0] === '_metadata' && fields[1]) || fields.at(0) };
}

export function keptBy({ config }: Draft): { resultMode: string; keepsResults: boolean } {
  const resultMode = loopPolicySchema.shape.resultMode.safeParse(config.resultMode).data ?? 'all';
  return { resultMode, keepsResults: resultMode === 'all' || resultMode === 'last' };
}
