import { z } from 'zod';
import { typeOf } from '../../../platform/values/collection';
import { FanfoldError } from '../../../platform/values/errors';
import { parseJson } from '../../../platform/values/json';
import { LIMITS } from '../../../platform/values/limits';
import { isJsonObject, type Json } from '../../../platform/values/value';
import { valueAt } from '../context';
import { copyOf, sortedKeys, weigh } from '../json';
import { Rule, recordedRule } from '../rule';
import { defineBuiltin, type Desk } from './define';
import { fromXml, toXml } from './xml';

// The built-ins that turn text into data, and data into text.

const places = z.object({ source: recordedRule, target: recordedRule });
type Places = z.output<typeof places>;

function toParse({ source }: Places, desk: Desk): Json {
  const name = source.name(desk, 'source');
  const isPayload = name === 'payload' || name.startsWith('payload.');
  return (isPayload ? valueAt({ payload: desk.payload }, name) : desk.context.get(name)) ?? null;
}

function toPublish({ source }: Places, desk: Desk): Json {
  const name = source.name(desk, 'source');
  const data = desk.context.get('data') ?? null;
  const candidates = [
    isJsonObject(data) && Object.hasOwn(data, name) ? data[name] : undefined,
    valueAt(data, name),
    name.startsWith('data.') ? desk.context.get(name) : undefined,
  ];
  const value = candidates.find((candidate) => candidate !== undefined) ?? null;
  if (value === null)
    throw new FanfoldError('VALIDATION_ERROR', `the source "${name}" is absent from data, or null`);
  return value;
}

function write({ target }: Places, desk: Desk, value: Json): void {
  desk.changes.push(desk.context.set(`data.${target.name(desk, 'target')}`, value));
}

/** Text that is no JSON, or is nested too deep to be used, stays text. */
function decoded(text: string): Json {
  try {
    const value = parseJson(text, 'plain');
    weigh(value, { mostDepth: LIMITS.valueDepth - 1 });
    return value;
  } catch {
    return text;
  }
}

export const parse_json = defineBuiltin({
  input: places,
  run(input, desk) {
    const source = toParse(input, desk);
    write(input, desk, typeof source === 'string' ? decoded(source) : source);
  },
});

export const parse_xml = defineBuiltin({
  input: places,
  run(input, desk) {
    const source = toParse(input, desk);
    if (typeof source !== 'string')
      throw new FanfoldError(
        'VALIDATION_ERROR',
        `XML must be a string, but the source is of type ${typeOf(source)}`,
      );
    write(input, desk, fromXml(source));
  },
});

export const publish_json = defineBuiltin({
  input: places.extend({ pretty: z.boolean().default(false) }),
  run(input, desk) {
    const value = toPublish(input, desk);
    write(
      input,
      desk,
      input.pretty ? JSON.stringify(copyOf(value, sortedKeys), null, 2) : JSON.stringify(value),
    );
  },
});

export const publish_xml = defineBuiltin({
  input: places.extend({ root_element: recordedRule.default(() => new Rule('root')) }),
  run(input, desk) {
    write(input, desk, toXml(input.root_element.name(desk, 'root_element'), toPublish(input, desk)));
  },
});
