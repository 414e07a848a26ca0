/** An apostrophe inside a word opens no quotation. */
const QUOTED = /"(?:[^"\\]|\\.)*"|(?<![\p{L}\d])'[^']*'|`[^`]*`|“[^”]*”/gu;
/** A UUID, a hexadecimal id, or a number. */
const NUMBER = /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b(?=[a-f]*\d)[\da-f]{8,}\b|\d+(?:[.,]\d+)*/gi;

/** An error's message without its numbers and quoted parts, which is the same for failures of one cause. */
export function blankMessage(message: string): string {
  return message.replace(QUOTED, '"…"').replace(NUMBER, '#');
}
