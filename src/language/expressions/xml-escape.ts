import { Fault } from './fault';

/** XML 1.0 has no way to write these, not even as references. */
const FORBIDDEN = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;
const ENTITIES: Record<string, string> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '"': '&quot;',
  "'": '&apos;',
};

/** A parser turns a bare CR into LF, and in an attribute a tab or a line break into a space. */
const SPECIAL_IN_TEXT = /[&<>"'\r]/g;
const SPECIAL_IN_TAG = /[&<>"'\r\n\t]/g;

function writable(text: string): string {
  const [culprit] = FORBIDDEN.exec(text) ?? [];
  if (!culprit) return text;
  const point = culprit.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0');
  throw new Fault(`the value has the character U+${point}, which XML cannot hold`);
}

export function escapeXml(text: string, special = SPECIAL_IN_TAG): string {
  return writable(text).replace(
    special,
    (character) => ENTITIES[character] ?? `&#${character.charCodeAt(0)};`,
  );
}

/** How a value is kept as text, where it follows this part of a template. Ahead of the root element it is markup. */
export function xmlEscaperAfter(markup: string): (text: string) => string {
  if (markup.lastIndexOf('<![CDATA[') > markup.lastIndexOf(']]>'))
    return (text) => writable(text).replace(/(?<=^|\])(?=>)|(?<=\])$/g, ']]><![CDATA[');
  if (!/<(?![?!])/.test(markup)) return (text) => text;
  const isInTag = markup.lastIndexOf('<') > markup.lastIndexOf('>');
  return (text) => escapeXml(text, isInTag ? SPECIAL_IN_TAG : SPECIAL_IN_TEXT);
}
