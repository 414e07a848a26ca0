import { isTemplate } from '../../language/expressions/template';
import { isObject, materialize } from '../../platform/values/collection';
import { plainText } from '../../platform/values/json';
import type { Json, JsonObject, Value, ValueObject } from '../../platform/values/value';
import type { NodeContext } from '../define';
import { FORM_TYPE, MULTIPART_TYPE, encodeFields } from './body';
import { badRequest } from './outgoing';

// What a request's fields mean beyond their values, given how they were written.

const XML_TYPE = /^[^;]*[/+]xml\s*(;|$)/i;
const TEMPLATED_PARAMETER = /[?&]([^=&{]+)=\{\{/g;
const TEMPLATED_PATH = /^[^?]*(?<![:/])\/(?!\/)[^?]*\{\{/;
const IN_UTF8 = /;\s*charset=["']?utf-?8/i;
const IN_OTHER_CHARSET = /;\s*charset=(?!["']?utf-?8)/i;

/** The content type that the last of these sets of headers to name one gives. */
export function contentTypeIn(...headers: (JsonObject | undefined)[]): string {
  let type: Json = null;
  for (const set of headers)
    for (const name in set) if (name.toLowerCase() === 'content-type') type = set[name];
  return type === null ? '' : plainText(type);
}

/** The body to send: a reply that is passed on whole is its own bytes, and values in XML are escaped. */
export async function bodyOf(body: Value, contentType: string, context: NodeContext): Promise<Json> {
  if (isObject(body) && MULTIPART_TYPE.test(contentType)) {
    const part = (value: Value): Value =>
      context.originalOf(value) ?? (Array.isArray(value) ? value.map(part) : value);
    const parts = Object.entries(body).map(([name, value]) => [name, part(value)]);
    return materialize(Object.fromEntries(parts) as ValueObject);
  }
  const original = context.originalOf(body);
  const isConverted = FORM_TYPE.test(contentType)
    ? isObject(body)
    : IN_UTF8.test(contentType) && IN_OTHER_CHARSET.test(original?.contentType ?? '');
  if (original && !isConverted) return original;
  const isXml = typeof body === 'string' && XML_TYPE.test(contentType);
  return materialize(isXml ? await context.evaluateField('body', { xml: true }) : body);
}

/** A null is left out of a query, many servers ignore an empty value, and a DELETE without its filter may delete everything. */
export async function checkFilters(url: string, query: JsonObject, context: NodeContext): Promise<void> {
  const { written } = context;
  const refuse = (problem: string): never => {
    throw badRequest(`${problem}, and the DELETE would be sent without that filter`);
  };
  for (const [name, value] of Object.entries(query)) {
    const isTemplated =
      isTemplate(written.query) || [(written.query as JsonObject)?.[name]].flat().some(isTemplate);
    if (isTemplated && (value === '' || !encodeFields({ [name]: value })))
      refuse(`query.${name} is ${value === null ? 'null' : 'empty'}`);
  }
  // A path that names its target needs no filter.
  if (TEMPLATED_PATH.test(plainText(written.url ?? ''))) return;
  if (isTemplate(written.query) && !Object.keys(query).length) refuse('query is empty');
  // A filter may also be a part of a text or of an object.
  if (isObject(written.query)) await context.evaluateField('query', { noBlanks: true });
  if (url.endsWith('?') && plainText(written.url ?? '').includes('?{{')) refuse("the url's query is empty");
  const given = url.split(/[?&#]/).slice(1);
  for (const [, name] of plainText(written.url ?? '').matchAll(TEMPLATED_PARAMETER))
    if (given.includes(`${name}=`)) refuse(`"${name}" in the url is null or empty`);
}
