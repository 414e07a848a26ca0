/** Temporal's official SQL set-up allows 255 bytes. */
const LONGEST_ID_BYTES = 240;

function byteLength(text: string): number {
  return encodeURIComponent(text.replace(/[\ud800-\udfff]/g, '\u0100')).replace(/%../g, '.').length;
}

/** FNV-1a. Workflow code has no `crypto`. */
function fingerprint(text: string): string {
  let hash = 0xcbf29ce484222325n;
  for (let at = 0; at < text.length; at++)
    hash = BigInt.asUintN(64, (hash ^ BigInt(text.charCodeAt(at))) * 0x100000001b3n);
  return hash.toString(16);
}

/**
 * The workflow id of a loop, `<run id>/<loop name>`, or of an item, `<loop id>/<index>`. A slash in a name
 * is escaped, so that no two children share an id. An id that would be too long keeps its two ends.
 */
export function childId(parentId: string, step: string | number): string {
  const id = `${parentId}/${String(step).replace(/[%/]/g, encodeURIComponent)}`;
  if (byteLength(id) <= LONGEST_ID_BYTES) return id;
  const characters = [...id];
  return `${characters.slice(0, 25).join('')}~${fingerprint(id)}~${characters.slice(-25).join('')}`;
}

/** The start of a text, short enough for a summary or a Keyword whatever its characters. */
export function summaryOf(text: string): string {
  return [...text].slice(0, 90).join('');
}
