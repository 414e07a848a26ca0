import { Fault } from './fault';

const SCHEME = /^[a-z][a-z\d+.-]*:\/\//i;
const DOT_SEGMENT = /^(?:\.|%2e){1,2}$/i;

/** Whether a URL that starts like this is past its host. */
function isPastHost(start: string): boolean {
  return /[/?#]/.test(start.replace(SCHEME, ''));
}

export function encode(value: string): string {
  try {
    return encodeURIComponent(value);
  } catch {
    throw new Fault('the value has half of a surrogate pair, which no URL can hold');
  }
}

/** The path segment that a value put at this offset is in, if it is in the path. */
function segmentAt(url: string, offset: number): string | undefined {
  const path = url.split(/[?#]/, 1)[0];
  if (offset > path.length) return undefined;
  return path.slice(path.slice(0, offset).lastIndexOf('/') + 1).split('/', 1)[0];
}

/**
 * Puts each value between two texts, percent-encoded once the URL is past its host. `blame` throws a fault as
 * that of the value with this index.
 */
export function buildUrl(
  texts: string[],
  values: string[],
  blame: (index: number, fault: unknown) => never,
): string {
  let url = texts[0];
  const offsets: (number | undefined)[] = [];
  values.forEach((value, index) => {
    try {
      const isEncoded = isPastHost(url);
      // A value that stands first may be the first segment of a relative URL.
      if ((isEncoded || !url) && /^\.{0,2}$/.test(value)) offsets[index] = url.length;
      url += (isEncoded ? encode(value) : value) + texts[index + 1];
    } catch (error) {
      blame(index, error);
    }
  });
  // No encoding protects these: a URL parser takes `%2e%2e` for `..` too, and goes up a level.
  offsets.forEach((offset, index) => {
    const segment = segmentAt(url, offset!);
    if (segment === '')
      blame(index, new Fault('the value is null or empty, and would be a whole segment of the path'));
    if (segment && DOT_SEGMENT.test(segment))
      blame(index, new Fault(`the value makes the path segment "${segment}", which would change the path`));
  });
  return url;
}
