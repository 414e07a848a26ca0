import { createRequire } from 'node:module';
import { isList } from '../../../platform/values/collection';
import { andThen, type Awaitable, type Value } from '../../../platform/values/value';
import type { Evaluation } from '../evaluation';
import { asList, asObject, asString } from '../expect';
import { Fault } from '../fault';
import { load } from '../lists';
import type * as Xml from '../xml';
import type { Builtin } from './builtin';
import { readString } from './strings';

/** The heap is looked at between pieces. */
const PIECE_LENGTH = 64 * 1024;

let xml: typeof Xml | undefined;

function arraysIn(run: Evaluation, options: Value): Awaitable<Value[]> {
  if (isList(options)) return load(run, options);
  const { arrays = [], ...others } = asObject(options);
  if (Object.keys(others).length) throw new Fault('the only option is "arrays"');
  return load(run, asList(arrays));
}

function parse(run: Evaluation, text: string, arrays: string[]): Value {
  xml ??= createRequire(__filename)('../xml') as typeof Xml;
  const selector = new xml.DocumentSelector();
  const reader = new xml.XmlReader(selector, arrays);
  try {
    for (let at = 0; at < text.length; at += PIECE_LENGTH) {
      const piece = text.slice(at, at + PIECE_LENGTH);
      run.spend(piece.length);
      reader.write(piece);
    }
    reader.end();
  } catch (error) {
    throw error instanceof xml.XmlError
      ? new Fault(`the text is not XML (line ${error.line}: ${error.message})`)
      : error;
  }
  return selector.document;
}

export const FROM_XML: Builtin = {
  arity: [1, 2],
  call: (run, text, [options = []]) =>
    andThen(arraysIn(run, options), (arrays) => parse(run, readString(run, text), arrays.map(asString))),
};
