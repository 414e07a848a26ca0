import { FanfoldError } from '../../platform/values/errors';
import { andThen, type Value } from '../../platform/values/value';
import { Compiler } from './compiler';
import { evaluateAll, type Code } from './evaluation';
import { Fault } from './fault';
import { tokenize } from './lexer';
import { parse } from './parser';
import { textOf } from './text';
import type { Reference, TemplateOptions } from './types';
import { buildUrl } from './url';
import { xmlEscaperAfter } from './xml-escape';

/** A string or a `$logic` object, compiled. */
export interface Leaf {
  code: Code;
  references: Omit<Reference, 'path'>[];
  problems: string[];
}

/** One `{{ }}`. */
interface Hole {
  source: string;
  code: Code;
}

function blame({ source }: Hole, error: unknown): never {
  throw error instanceof Fault ? new FanfoldError(error.code, error.describe(source)) : error;
}

function guarded(hole: Hole, code: Code): Code {
  const rethrow = (error: unknown): never => blame(hole, error);
  return (run) => {
    try {
      const value = code(run, null, 0);
      return value instanceof Promise ? value.catch(rethrow) : value;
    } catch (error) {
      return rethrow(error);
    }
  };
}

function refusingBlanks(code: Code): Code {
  return (run) =>
    andThen(code(run, null, 0), (value) => {
      if (value === null || value === '') throw new Fault('the value is missing or empty');
      return value;
    });
}

/** Compiles a string that has `{{` in it. */
export function compileString(
  template: string,
  { url = false, noBlanks, xml, isDry }: TemplateOptions,
): Leaf {
  const leaf: Leaf = { code: () => null, references: [], problems: [] };
  const texts: string[] = [];
  const holes: Hole[] = [];
  let rest = template;
  for (let open; (open = rest.indexOf('{{')) >= 0;) {
    texts.push(rest.slice(0, open));
    rest = rest.slice(open + 2).trimStart();
    const compiler = new Compiler(isDry);
    let end: number | undefined;
    let code = leaf.code;
    try {
      const tokens = tokenize(rest);
      end = tokens.at(-1)!.at;
      code = compiler.compile(parse(tokens));
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      compiler.faults.push(error);
    }
    const source = (end === undefined ? rest.replace(/}}$/, '') : rest.slice(0, end)).trimEnd();
    holes.push({ source, code: noBlanks ? refusingBlanks(code) : code });
    leaf.references.push(...compiler.references);
    leaf.problems.push(...compiler.faults.map((fault) => fault.describe(source)));
    // Where the tokens cannot be told apart, neither can the end of the expression.
    rest = end === undefined ? '' : rest.slice(end + 2);
  }
  texts.push(rest);
  const isWhole = holes.length === 1 && !texts[0] && !texts[1];
  leaf.code = isWhole
    ? guarded(holes[0], holes[0].code)
    : interpolation(texts, xml ? inXml(texts, holes) : holes, url);
  return leaf;
}

function inXml(texts: string[], holes: Hole[]): Hole[] {
  return holes.map(({ source, code }, at) => {
    const escape = xmlEscaperAfter(texts.slice(0, at + 1).join(''));
    return {
      source,
      code: (run) => andThen(code(run, null, 0), (value) => andThen(textOf(run, value), escape)),
    };
  });
}

function interpolation(texts: string[], holes: Hole[], isUrl: boolean): Code {
  const parts = holes.map((hole) =>
    guarded(hole, (run) => {
      const value = hole.code(run, null, 0);
      return value instanceof Promise ? value.then((ready) => textOf(run, ready)) : textOf(run, value);
    }),
  );
  const blameHole = (index: number, error: unknown): never => blame(holes[index], error);
  return (run) =>
    andThen(evaluateAll(parts, run, null, 0), (values): Value => {
      let text = texts[0];
      for (let index = 0; index < values.length; index++) {
        const value = values[index] as string;
        try {
          run.spendOnText(text.length + value.length, value.length);
        } catch (error) {
          blameHole(index, error);
        }
        text += value + texts[index + 1];
      }
      return isUrl ? buildUrl(texts, values as string[], blameHole) : text;
    });
}
