import { filter, log, validation } from './checks';
import type { Builtin } from './define';
import { parse_json, parse_xml, publish_json, publish_xml } from './formats';
import { map } from './map';

export const BUILTINS: ReadonlyMap<string, Builtin> = new Map(
  Object.entries({
    map,
    validation,
    validate: validation,
    parse_json,
    parse_xml,
    publish_json,
    publish_xml,
    filter,
    log,
  }),
);
