import { parseJson } from '../../platform/values/json';
import { setOwn, type Json } from '../../platform/values/value';
import { FORM_TYPE } from '../../nodes/http/body';

/** A name that comes more than once gives an array. */
function parseForm(text: string): Json {
  const form: Record<string, string | string[]> = {};
  for (const [name, value] of new URLSearchParams(text)) {
    if ((name + value).includes('\ufffd') && !/\ufffd|%ef%bf%bd/i.test(text))
      throw new Error('it is not in UTF-8');
    const earlier = Object.hasOwn(form, name) ? form[name] : undefined;
    if (Array.isArray(earlier)) earlier.push(value);
    else setOwn(form, name, earlier === undefined ? value : [earlier, value]);
  }
  return form;
}

/** A delivery's body as a value. `curl -d` calls whatever it sends a form, so JSON is taken under any type. */
export function parseBody(text: string, contentType = ''): Json {
  try {
    return parseJson(text);
  } catch (error) {
    if (!FORM_TYPE.test(contentType) || /^\s*[[{]/.test(text)) throw error;
    return parseForm(text);
  }
}
