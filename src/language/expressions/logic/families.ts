import { isJsonObject, type Json } from '../../../platform/values/value';
import { callIn } from './syntax';

/** The operators that dataflow-rs has only if it is built with the feature of that name. */
const FAMILIES = {
  datetime: ['now', 'datetime', 'timestamp', 'parse_date', 'format_date', 'date_diff'],
  'error-handling': ['try', 'throw'],
  'ext-array': ['sort', 'slice', 'group_by', 'distinct'],
  'ext-control': ['exists', '??', 'switch', 'match', 'type'],
  'ext-math': ['abs', 'ceil', 'floor'],
  'ext-object': ['keys', 'values', 'entries'],
  'ext-string': ['length', 'starts_with', 'ends_with', 'upper', 'lower', 'trim', 'split'],
};

export type OperatorFamily = keyof typeof FAMILIES;
export const OPERATOR_FAMILIES = Object.keys(FAMILIES) as OperatorFamily[];

const FAMILY_OF = new Map(
  OPERATOR_FAMILIES.flatMap((family) => FAMILIES[family].map((name) => [name, family] as const)),
);

/**
 * The rule as it reads with only these families: a call of any other is escaped, and so is a template.
 * `onEscaped` is told of each. It expects a rule that passed `checkLogic`.
 */
export function withFamilies(
  rule: Json,
  families: readonly OperatorFamily[],
  onEscaped?: (operator: string, family: OperatorFamily) => void,
): Json {
  const convert = (part: Json): Json => {
    if (Array.isArray(part)) return part.map(convert);
    if (!isJsonObject(part)) return part;
    const name = callIn(part)?.name ?? '';
    const family = FAMILY_OF.get(name);
    const isOff = family !== undefined && !families.includes(family);
    if (isOff) onEscaped?.(name, family);
    return Object.fromEntries(
      Object.entries(part).map(([key, member]) => [isOff ? `$${key}` : key, convert(member)]),
    );
  };
  return convert(rule);
}
