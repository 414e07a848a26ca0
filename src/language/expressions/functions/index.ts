import type { Builtin } from './builtin';
import { CONVERSIONS } from './conversions';
import { ENCODINGS } from './encodings';
import { FROM_XML } from './from-xml';
import { KEY_BY } from './key-by';
import { LIST_FUNCTIONS } from './lists';
import { NUMBER_FUNCTIONS } from './numbers';
import { OBJECT_FUNCTIONS } from './objects';
import { STRING_FUNCTIONS } from './strings';
import { TIME_FUNCTIONS } from './times';

export const FUNCTIONS: ReadonlyMap<string, Builtin> = new Map(
  Object.entries({
    ...LIST_FUNCTIONS,
    ...NUMBER_FUNCTIONS,
    ...STRING_FUNCTIONS,
    ...OBJECT_FUNCTIONS,
    ...CONVERSIONS,
    ...ENCODINGS,
    ...TIME_FUNCTIONS,
    fromXML: FROM_XML,
    keyBy: KEY_BY,
  }),
);
