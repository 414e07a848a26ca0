import type { Operator } from '../operator';
import { ACCESS } from './access';
import { ARITHMETIC } from './arithmetic';
import { COMPARISON } from './comparison';
import { CONTROL } from './control';
import { DATETIME } from './datetime';
import { ITERATION } from './iteration';
import { SEQUENCES } from './sequences';

/** Every operator but `if` and `?:`, which json-logic-js runs itself. */
export const OPERATORS: ReadonlyMap<string, Operator> = new Map(
  Object.entries({
    ...ACCESS,
    ...ARITHMETIC,
    ...COMPARISON,
    ...CONTROL,
    ...DATETIME,
    ...ITERATION,
    ...SEQUENCES,
  }),
);
