import { tokenize } from '../../../../language/expressions/lexer';
import { parseJson } from '../../../../platform/values/json';
import type { Json } from '../../../../platform/values/value';

// A field that takes more than text is typed as JSON, and what is not JSON is text. So a template needs no quotes.

const OPENS_AS_JSON = /^\s*(\[|\{(?!\{))/;

export function valueOfText(text: string, takesOnlyText: boolean): Json | undefined {
  if (text === '') return undefined;
  if (takesOnlyText) return text;
  try {
    return parseJson(OPENS_AS_JSON.test(text) ? withTemplatesQuoted(text) : text, 'plain');
  } catch {
    return text;
  }
}

/** Makes JSON of `{"id": {{ $item.id }}}`, and of a template that has quotes of its own inside a string. */
function withTemplatesQuoted(text: string): string {
  try {
    JSON.parse(text);
    return text;
  } catch {
    let json = '';
    for (let at = 0, isInString = false; at < text.length;) {
      const isTemplate = text.startsWith('{{', at);
      const length = isTemplate ? tokenize(text.slice(at + 2)).at(-1)!.at + 4 : text[at] === '\\' ? 2 : 1;
      const part = text.slice(at, (at += length));
      if (part === '"') isInString = !isInString;
      json += !isTemplate ? part : isInString ? JSON.stringify(part).slice(1, -1) : JSON.stringify(part);
    }
    return json;
  }
}

export function textOfValue(value: Json | undefined, takesOnlyText: boolean): string {
  if (value === undefined) return '';
  if (typeof value === 'string' && (value === '' || valueOfText(value, takesOnlyText) === value))
    return value;
  const line = JSON.stringify(value);
  return line.length <= 40 ? line : JSON.stringify(value, null, 2);
}

/** It opens like a list or an object, but is text: most likely JSON with a slip in it. */
export function looksLikeBrokenJson(value: Json | undefined): boolean {
  return typeof value === 'string' && OPENS_AS_JSON.test(value);
}
