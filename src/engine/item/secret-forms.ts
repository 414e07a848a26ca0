import { unescape } from 'node:querystring';

/** A part of a secret that is shorter than this would too often turn up in data by chance. */
const TELLING_LENGTH = 8;
const CREDENTIAL_NAME = /key|token|secret|sig|pass|auth|code|cred/i;

/** JSON's escape, which may be inside more JSON, or in a URL. */
const BACKSLASH = '(?:\\\\{1,3}|%5[Cc])';

/** How JSON, HTML and forms write some characters, besides the ways in which any can be written. */
const ESCAPES: Record<string, string> = {
  '"': `${BACKSLASH}(?:"|%22|&quot;|&#34;)|&quot;`,
  '\\': '\\\\{4}|\\\\{2}|%5[Cc]%5[Cc]',
  '/': `${BACKSLASH}/`,
  "'": `${BACKSLASH}'|&apos;`,
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  ' ': '\\+|%2[Bb]',
  '+': ' ',
  '\n': `${BACKSLASH}n`,
  '\r': `${BACKSLASH}r`,
  '\t': `${BACKSLASH}t`,
  '\b': `${BACKSLASH}b`,
  '\f': `${BACKSLASH}f`,
};

function literal(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

function hex(number: number, width: number): string {
  const digits = number.toString(16).padStart(width, '0');
  return digits.replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`);
}

/** Each encoder escapes its own choice of characters, so each character is matched in all its spellings. */
function anySpelling(text: string): string {
  return text.replace(/[^A-Za-z\d]/gu, (character) => {
    const point = character.codePointAt(0)!;
    const bytes = Buffer.from(character);
    const units = character.split('').map((unit) => unit.charCodeAt(0));
    const spellings = [
      [...bytes].map((byte) => `%(?:25)?${hex(byte, 2)}`).join(''),
      units.map((unit) => `${BACKSLASH}u${hex(unit, 4)}`).join(''),
      `&#0*${point};|&#[xX]0*${hex(point, 1)};`,
      ESCAPES[character],
      // A header is sent as Latin-1, and a body as UTF-8. A server may take either for the other.
      point > 127 && `${bytes.toString('latin1')}|\ufffd`,
      literal(character),
    ];
    return `(?:${spellings.filter(Boolean).join('|')})`;
  });
}

/** The parts of a secret URL that a server sees apart from the rest. */
function partsOfUrl(secret: string): string[] {
  const url = URL.parse(secret);
  if (!url?.protocol.startsWith('http')) return [];
  const { href, pathname, search, searchParams, username, password } = url;
  const values = [...searchParams]
    .filter(([name, value]) => value.length >= (CREDENTIAL_NAME.test(name) ? 4 : 20))
    .map(([, value]) => value);
  const parts = [href, pathname + search, pathname, search.slice(1)];
  return [...parts.filter(({ length }) => length > TELLING_LENGTH), ...values, password || username];
}

/** The base64 that a text gives wherever it stands in a longer one, less the characters that it shares. */
function inBase64(text: string): string[] {
  const bytes = Buffer.from(text);
  return [0, 1, 2].map((before) =>
    Buffer.concat([Buffer.alloc(before), bytes])
      .toString('base64')
      .slice(Math.ceil((before * 4) / 3), Math.floor(((before + bytes.length) * 4) / 3)),
  );
}

function longestFirst(texts: string[]): string[] {
  return [...new Set(texts)].filter(Boolean).sort((a, b) => b.length - a.length);
}

/** Matches secrets in every form that a request gives them, and that a server's echo of it has. */
export function secretPattern(secrets: string[]): RegExp | undefined {
  const forms = secrets
    .flatMap((secret) => [secret, secret.trim(), ...partsOfUrl(secret)])
    .flatMap((form) => [form, unescape(form)]);
  // A host's name is put in lower case.
  const hosts = forms.filter((form) => /^[\w.-]{8,}$/.test(form)).map((form) => form.toLowerCase());
  // OAuth form-encodes a client's secret before it goes into a Basic header.
  const inForms = forms.map((form) => new URLSearchParams({ '': form }).toString().slice(1));
  const encoded = longestFirst([...forms, ...inForms].flatMap(inBase64));
  const isTelling = ({ length }: string): boolean => length >= TELLING_LENGTH;

  const patterns = longestFirst([...forms, ...hosts, ...encoded.filter(isTelling)]).map(anySpelling);
  // Bytes are searched as Latin-1, where UTF-16 has a NUL between any two of these characters.
  patterns.push(...forms.filter(isTelling).map((form) => [...form].map(literal).join('\\x00')));
  const short = encoded.filter((form) => !isTelling(form)).map(anySpelling);
  if (short.length)
    patterns.unshift(`(?<=Basic(?: |%20|\\+))[\\w+/%\\\\]{0,999}(?:${short.join('|')})[\\w+/%\\\\=]*`);
  return patterns.length ? new RegExp(patterns.join('|'), 'g') : undefined;
}
