import { jsonFitsHeap } from '../../../platform/system/heap';
import type { Collect } from '../../../platform/values/collection';
import { messageOf } from '../../../platform/values/errors';
import { parseJson } from '../../../platform/values/json';
import { LIMITS } from '../../../platform/values/limits';
import type { Json, Value } from '../../../platform/values/value';
import { fileError, quote, tooLarge, tooLargeForMemory } from '../errors';
import type { Source } from './source';
import { countOf, textOf } from './text';

/** An array is collected page by page. Any other value is read whole. */
export async function readJson(source: Source, collect: Collect): Promise<Value> {
  const parts = partsOf(source);
  const first = (await parts.next()).value as Json;
  if (!Array.isArray(first)) return first;
  try {
    return await collect(
      (async function* () {
        yield first;
        yield* parts as AsyncIterable<Json[]>;
      })(),
    );
  } finally {
    await parts.return();
  }
}

/**
 * Cuts an array between two elements, and leaves each part to the native parser. A stand-in element on each
 * side of a cut makes a part valid exactly if it is valid in its place.
 */
async function* partsOf(source: Source): AsyncGenerator<Json, void> {
  const commas = new OuterCommas();
  let pending = '';
  let line = 1;
  let before = '';
  const parse = async (text: string, after: string): Promise<Json> => {
    const value = await parseAt(source, line, before + text + after);
    return before || after ? (value as Json[]).slice(before ? 1 : 0, after ? -1 : undefined) : value;
  };

  for await (const piece of textOf(source)) {
    const cut = commas.lastIn(piece);
    if (cut < 0) {
      pending += piece;
    } else {
      const text = pending + piece.slice(0, cut);
      yield await parse(text, ',0]');
      line += countOf('\n', text);
      before = '[0,';
      pending = piece.slice(cut + 1);
    }
    if (pending.length > LIMITS.valueBytes) {
      const advice = 'Only an array at the top of the file, or JSON Lines, can be larger.';
      throw tooLarge(`${source.path}, line ${line}`, 'the value', advice);
    }
  }
  if (!before && !pending.trim()) throw fileError(source.path, 'the file is empty, so it has no JSON value.');
  yield await parse(pending, '');
}

/** Finds the commas between the elements of an outermost array, in text that arrives in pieces. */
class OuterCommas {
  private depth = 0;
  private isArray = false;
  private inString = false;
  private escaped = false;

  lastIn(text: string): number {
    let last = -1;
    for (let at = 0; at < text.length; at++) {
      const char = text[at];
      if (this.escaped) this.escaped = false;
      else if (char === '"') this.inString = !this.inString;
      else if (this.inString) this.escaped = char === '\\';
      else if (char === ',' && this.depth === 1 && this.isArray) last = at;
      else if (char === ']' || char === '}') this.depth--;
      else if ((char === '[' || char === '{') && this.depth++ === 0) this.isArray = char === '[';
    }
    return last;
  }
}

async function parseAt({ path, numbers }: Source, firstLine: number, text: string): Promise<Json> {
  if (!jsonFitsHeap(text)) throw tooLargeForMemory(`${path}, line ${firstLine}`, 'the value');
  try {
    return parseJson(text, numbers);
  } catch (error) {
    const place = `${path}, line ${firstLine + (await linesBeforeMistake(text))}`;
    // The excerpt may reach a stand-in element, which is not in the file.
    const reason = reasonOf(error, text)
      .replace(/,0\]"$/, '"')
      .replace('near "[0,', 'near ",');
    const hint = /after JSON/.test(messageOf(error)) ? ' If each line is a value, set `format: jsonl`.' : '';
    throw fileError(place, `this is not valid JSON: ${reason}.${hint}`, error);
  }
}

/** `JSON.parse` does not always say where it stopped, so a streaming parser is fed a line at a time. */
async function linesBeforeMistake(text: string): Promise<number> {
  const { JSONParser } = await import('@streamparser/json');
  const parser = new JSONParser({ paths: [], keepStack: false });
  parser.onValue = () => {};
  const lines = text.trimEnd().split('\n');
  const failed = lines.findIndex((line) => {
    try {
      parser.write(`${line}\n`);
      return false;
    } catch {
      return true;
    }
  });
  return failed < 0 ? lines.length - 1 : failed;
}

/** The parser's message. Its position is not one in the file, so the text there is shown instead. */
function reasonOf(error: unknown, text: string): string {
  return messageOf(error)
    .replace(/(?: in JSON)? at position (\d+).*/, (_, at: string) => {
      return `, near ${quote(text.slice(Math.max(0, Number(at) - 20), Number(at) + 20))}`;
    })
    .replace(/, (\S*".*) is not valid JSON$/s, ', near $1')
    .replace(/\s+/g, ' ');
}

export async function* readJsonLines(source: Source): AsyncGenerator<Json[]> {
  let line = 0;
  const parse = (lines: string[]): Json[] => {
    const values: Json[] = [];
    for (const text of lines) {
      line++;
      if (!jsonFitsHeap(text)) throw tooLargeForMemory(`${source.path}, line ${line}`, 'the value');
      try {
        if (text.trim()) values.push(parseJson(text, source.numbers));
      } catch (error) {
        const advice = 'Each line must be one whole value; for one value on many lines, set `format: json`.';
        const problem = `this is not valid JSON: ${reasonOf(error, text)}. ${advice}`;
        throw fileError(`${source.path}, line ${line}`, problem, error);
      }
    }
    return values;
  };

  let pending = '';
  for await (const piece of textOf(source)) {
    pending += piece;
    if (/[\r\n]/.test(piece)) {
      const lines = pending.split(/\r\n?|\n/);
      pending = lines.pop()!;
      yield parse(lines);
    }
    if (pending.length > LIMITS.valueBytes) {
      throw tooLarge(`${source.path}, line ${line + 1}`, 'the line', 'For one array, set `format: json`.');
    }
  }
  if (!line && !pending)
    throw fileError(
      source.path,
      'the file is empty, as a failed export leaves it. One with no rows needs a line end.',
    );
  yield parse([pending]);
}
