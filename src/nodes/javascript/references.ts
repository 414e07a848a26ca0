import type { Reference } from '../../language/expressions/types';

/** A name that is not a property: no single dot stands before it, though the three of a spread may. */
const NAME = /(?<![\p{ID_Continue}$]|(?<!\.)\.)[\p{ID_Start}_$][\p{ID_Continue}$]*/gu;
const MEMBER =
  /\s*(?:\??\.\s*([\p{ID_Start}_$][\p{ID_Continue}$]*)|(?:\?\.)?\s*\[\s*(?:"([^"\\\n]*)"|'([^'\\\n]*)')\s*\])/uy;

/**
 * The variables that a script may name. The scan also takes words from comments and strings, so these are
 * hints about what to supply, and never grounds for a finding.
 */
export function scriptReferences(code: string): Reference[] {
  const found = new Map<string, Reference>();
  for (const { 0: name, index } of code.matchAll(NAME)) {
    const reference: Reference = name.startsWith('$')
      ? { path: [], variable: name.slice(1) }
      : { path: [], variable: name, bare: true };
    if (name === '$node') {
      MEMBER.lastIndex = index + name.length;
      const member = MEMBER.exec(code);
      const field = member && MEMBER.exec(code);
      if (member) reference.member = member[1] ?? member[2] ?? member[3];
      if (field) reference.fields = [field[1] ?? field[2] ?? field[3]];
    }
    // Scripts have no secrets, and a reference to one would make the worker fetch it.
    if (reference.variable && reference.variable !== 'secret')
      found.set(JSON.stringify([name, reference.member, reference.fields]), reference);
  }
  return [...found.values()];
}
