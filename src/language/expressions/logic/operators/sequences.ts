import type { Json } from '../../../../platform/values/value';
import { type Budget, checkLength, STEPS_PER_ELEMENT } from '../budget';
import { toInteger, toText } from '../coerce';
import { isSame } from '../equality';
import { invalidArguments, kindOf } from '../fault';
import type { Operator, Operators } from '../operator';

function codePoints(text: string, budget: Budget): string[] {
  budget.spend(text.length * STEPS_PER_ELEMENT);
  return [...text];
}

function membersOf(value: Json | undefined, budget: Budget): Json[] {
  if (typeof value === 'string') return codePoints(value, budget);
  if (Array.isArray(value)) return value;
  throw invalidArguments(`expected a string or an array but got ${kindOf(value)}`);
}

/** Slices as Python does: negative positions count from the end, and a negative step goes backwards. */
function slice(members: Json[], start: number | undefined, end: number | undefined, step = 1): Json[] {
  if (step === 0) throw invalidArguments('the step cannot be 0');
  const { length } = members;
  const [lowest, highest] = step > 0 ? [0, length] : [-1, length - 1];
  const place = (at: number): number => Math.min(Math.max(at < 0 ? at + length : at, lowest), highest);
  const [first, last] = step > 0 ? [lowest, highest] : [highest, lowest];
  const stop = end === undefined ? last : place(end);
  const picked: Json[] = [];
  for (let at = start === undefined ? first : place(start); (stop - at) * step > 0; at += step) {
    picked.push(members[at]);
  }
  return picked;
}

function onText(arity: number, run: (texts: string[], budget: Budget) => Json): Operator {
  return {
    run(args, { budget }) {
      if (args.length < arity) throw invalidArguments(`expected ${arity} argument${arity > 1 ? 's' : ''}`);
      return run(
        args.map((value) => toText(value, budget)),
        budget,
      );
    },
  };
}

/** Operators on strings and arrays. */
export const SEQUENCES: Operators = {
  cat: {
    spreads: 'bare',
    run(args, { budget }) {
      let text = '';
      for (const arg of args) {
        if (Array.isArray(arg)) budget.scan(arg);
        for (const part of Array.isArray(arg) ? arg : [arg]) {
          // Appending a string does not copy it, so there is nothing to pay for.
          text += typeof part === 'string' ? part : toText(part, budget);
          checkLength(text.length);
        }
      }
      return text;
    },
  },
  substr: {
    run([text, start, length], { budget }) {
      const rest = codePoints(toText(text, budget), budget).slice(toInteger(start));
      return rest.slice(0, toInteger(length)).join('');
    },
  },
  in: {
    run([needle = null, haystack], { budget }) {
      if (Array.isArray(haystack)) return haystack.some((member) => isSame(needle, member, budget));
      if (typeof haystack !== 'string' || typeof needle === 'object') return false;
      return toText(haystack, budget).includes(String(needle));
    },
  },
  length: { run: ([value], { budget }) => membersOf(value, budget).length },
  starts_with: onText(2, ([text, prefix]) => text.startsWith(prefix)),
  ends_with: onText(2, ([text, suffix]) => text.endsWith(suffix)),
  upper: onText(1, ([text]) => text.toUpperCase()),
  lower: onText(1, ([text]) => text.toLowerCase()),
  trim: onText(1, ([text]) => text.trim()),
  split: onText(2, ([text, separator], budget) => {
    const parts = separator === '' ? codePoints(text, budget) : text.split(separator);
    budget.spend(parts.length / 2);
    return parts;
  }),
  merge: {
    run(args, { budget }) {
      const merged: Json[] = [];
      for (const arg of args) {
        const members = Array.isArray(arg) ? arg : [arg];
        budget.scan(members);
        checkLength(merged.length + members.length);
        for (const member of members) if (member !== null) merged.push(member);
      }
      return merged;
    },
  },
  slice: {
    run([source, start, end, step], { budget }) {
      if (source === null) return null;
      const picked = slice(membersOf(source, budget), toInteger(start), toInteger(end), toInteger(step));
      budget.scan(picked);
      return typeof source === 'string' ? picked.join('') : picked;
    },
  },
};
