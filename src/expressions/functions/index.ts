import type { Builtin } from './builtin';
import { CONVERSIONS } from './conversions';
import { LIST_FUNCTIONS } from './lists';
import { NUMBER_FUNCTIONS } from './numbers';
import { STRING_FUNCTIONS } from './strings';

const now: Builtin = { arity: [0, 0], call: () => new Date().toISOString() };

export const FUNCTIONS: ReadonlyMap<string, Builtin> = new Map(
  Object.entries({ ...LIST_FUNCTIONS, ...NUMBER_FUNCTIONS, ...STRING_FUNCTIONS, ...CONVERSIONS, now }),
);
