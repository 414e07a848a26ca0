import { isCollection, isMap, isScalar, type Document } from 'yaml';
import { FanfoldError, messageOf } from '../../../platform/values/errors';

/** A way to print a tree that is as close as can be to how this text is written. */
export function printerFor(text: string): (tree: Document) => string {
  if (/^\s*\{\s*"/.test(text)) {
    const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
    return ({ contents }) => `${printJson(contents, text, indent, '\n')}\n`;
  }
  const listIndent = /^nodes:.*\n(?:\s*(?:#.*)?\n)*?( *)- /m.exec(text)?.[1].length ?? 2;
  const options = {
    indent: listIndent || 2,
    indentSeq: listIndent > 0,
    lineWidth: 0,
    flowCollectionPadding: text.split(/: \{ \w/).length >= text.split(/: \{\w/).length,
  };
  return (tree) => {
    try {
      return tree.toString(options);
    } catch (cause) {
      const message = `This would break a YAML anchor that is used elsewhere. ${messageOf(cause)}`;
      throw new FanfoldError('INVALID', message, { cause });
    }
  };
}

/** From the tree, since `JSON.stringify` would reorder keys that look like integers and spread every short list. */
function printJson(node: unknown, text: string, indent: string, lineStart: string): string {
  if (!isCollection(node)) {
    const value = isScalar(node) ? node.value : null;
    return typeof value === 'bigint' ? String(value) : JSON.stringify(value);
  }
  const [open, close] = isMap(node) ? '{}' : '[]';
  if (!node.items.length) return open + close;

  const written = node.range ? text.slice(node.range[0], node.range[1]) : undefined;
  const isOneLine = written === undefined ? !!node.flow : written.length > 2 && !written.includes('\n');
  const inner = isOneLine ? lineStart : lineStart + indent;
  const print = (member: unknown): string => printJson(member, text, indent, inner);
  const members = isMap(node)
    ? node.items.map(({ key, value }) => `${JSON.stringify(String(key))}: ${print(value)}`)
    : node.items.map(print);
  if (!isOneLine) return open + inner + members.join(`,${inner}`) + lineStart + close;
  const padding = (written ? written[1] === ' ' : isMap(node)) ? ' ' : '';
  return open + padding + members.join(', ') + padding + close;
}
