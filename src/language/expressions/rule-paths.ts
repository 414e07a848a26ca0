import type { Json } from '../../platform/values/value';

/** What a JSONLogic rule reads of its data. */
export interface RuleReads {
  /** Each as far as it is constant. An empty path is all of the data. */
  paths: string[][];
  /** The names given to the `secret` operator. Undefined is one that is computed. */
  secrets: (string | undefined)[];
}

/** The operators that evaluate one argument against each element, and the place of that argument. */
const BODY_PLACES = new Map(
  Object.entries({
    map: 1,
    filter: 1,
    reduce: 1,
    all: 1,
    some: 1,
    none: 1,
    group_by: 1,
    distinct: 1,
    sort: 2,
  }),
);

const isSegment = (value: Json | undefined): value is string | number =>
  typeof value === 'string' || typeof value === 'number';

function dotted(path: Json | undefined): string[] {
  return isSegment(path) && path !== '' ? String(path).split('.') : [];
}

function segmented(segments: Json[]): string[] {
  const computed = segments.findIndex((segment) => !isSegment(segment));
  return (computed < 0 ? segments : segments.slice(0, computed)).map(String);
}

function pathsOf(operator: string, args: Json[], isTop: boolean): string[][] {
  if (operator === 'val' || operator === 'exists') {
    // `[[2], "vars"]` climbs out of the iterators, perhaps to the top.
    if (Array.isArray(args[0])) return [segmented(args.slice(1))];
    return isTop ? [segmented(args)] : [];
  }
  if (!isTop) return [];
  if (operator === 'var') return [dotted(args[0])];
  if (operator === 'missing') return args.flat().map(dotted);
  if (operator === 'missing_some') return args.slice(1).flat().map(dotted);
  return [];
}

export function readsOf(rule: Json): RuleReads {
  const reads: RuleReads = { paths: [], secrets: [] };
  const visit = (part: Json, isTop: boolean): void => {
    if (typeof part !== 'object' || part === null) return;
    const members = Object.entries(part);
    if (Array.isArray(part) || members.length !== 1) {
      for (const [, member] of members) visit(member, isTop);
      return;
    }
    const [[operator, operand]] = members;
    const args = Array.isArray(operand) ? operand : [operand];
    if (operator === 'secret') reads.secrets.push(typeof args[0] === 'string' ? args[0] : undefined);
    for (const path of pathsOf(operator, args, isTop)) reads.paths.push(path);
    args.forEach((argument, place) => visit(argument, isTop && place !== BODY_PLACES.get(operator)));
  };
  visit(rule, true);
  return reads;
}
