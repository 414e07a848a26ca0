import { parseJson } from '../../../values/json';
import type { Json } from '../../../values/value';

// A field that takes more than text is typed as JSON, and what is not JSON is text. So a template needs no quotes.

export function valueOfText(text: string, takesOnlyText: boolean): Json | undefined {
  if (text === '') return undefined;
  if (takesOnlyText) return text;
  try {
    return parseJson(text);
  } catch {
    return text;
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
  return typeof value === 'string' && /^\s*(\[|\{(?!\{))/.test(value);
}
