import { XMLParser, XMLValidator } from 'fast-xml-parser';
import { FanfoldError, messageOf } from '../../../platform/values/errors';
import { LIMITS } from '../../../platform/values/limits';
import { setOwn, type Json, type JsonObject } from '../../../platform/values/value';
import { sortedKeys } from '../json';

/** Put before each element's name, since the parser refuses or renames names such as `constructor`. */
const TAG = '<';
const TEXT = '#text';
const ATTRIBUTES = ':@';
const ESCAPES: Record<string, string> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '"': '&quot;',
  "'": '&apos;',
};

/** Text, or an element: its children under its name, and its attributes. */
type XmlNode = { [TEXT]?: string; [ATTRIBUTES]?: Record<string, string> } & {
  [tag: `<${string}`]: XmlNode[];
};

const parser = new XMLParser({
  preserveOrder: true,
  ignoreAttributes: false,
  attributeNamePrefix: '@',
  parseTagValue: false,
  trimValues: false,
  ignoreDeclaration: true,
  ignorePiTags: true,
  // Without it, character references such as `&#233;` are left as they are.
  htmlEntities: true,
  maxNestedTags: LIMITS.valueDepth,
  transformTagName: (name) => (name.startsWith(TAG) ? name : TAG + name),
});

const tagOf = (node: XmlNode) => Object.keys(node).find((key): key is `<${string}` => key.startsWith(TAG));

function elementOf(node: XmlNode): JsonObject {
  const element: JsonObject = { ...node[ATTRIBUTES] };
  let text = '';
  for (const child of node[tagOf(node)!]) {
    const name = tagOf(child)?.slice(TAG.length);
    if (name === undefined) {
      text += child[TEXT] ?? '';
      continue;
    }
    const earlier = Object.hasOwn(element, name) ? element[name] : undefined;
    if (Array.isArray(earlier)) earlier.push(elementOf(child));
    else setOwn(element, name, earlier ? [earlier, elementOf(child)] : elementOf(child));
  }
  if (text.trim()) element.$text = text.trim();
  return element;
}

/** The root element's content. Repeated siblings become an array. */
export function fromXml(text: string): JsonObject {
  try {
    const document = text.trimStart();
    const verdict = XMLValidator.validate(document);
    if (verdict !== true) throw new Error(`${verdict.err.msg} (line ${verdict.err.line})`);
    const roots = (parser.parse(document) as XmlNode[]).filter(tagOf);
    if (roots.length !== 1) throw new Error(`it has ${roots.length} root elements`);
    return elementOf(roots[0]);
  } catch (error) {
    throw new FanfoldError('VALIDATION_ERROR', `the XML cannot be read: ${messageOf(error)}`);
  }
}

function elementName(key: string): string {
  if (!key) return '_element';
  return key
    .replace(/[^\w.-]/gu, '_')
    .replace(/^[.-]/, '_')
    .replace(/^\d/, '_$&');
}

function contentOf(value: Json): string {
  if (value === null) return '';
  if (typeof value !== 'object') return String(value).replace(/[&<>"']/g, (character) => ESCAPES[character]);
  if (Array.isArray(value)) return value.map((member) => toXml('item', member)).join('');
  return sortedKeys(value)
    .map((key) => toXml(elementName(key), value[key]))
    .join('');
}

export function toXml(name: string, value: Json): string {
  return `<${name}>${contentOf(value)}</${name}>`;
}
