import { LIMITS } from '../../platform/values/limits';
import type { Json } from '../../platform/values/value';
import { keyOf } from './access';
import { Fault } from './fault';
import type { Token } from './lexer';
import type { Expression, Step } from './syntax';

const NEGATABLE = ['in', 'contains', 'startsWith', 'endsWith', 'matches'];

/** From the loosest to the tightest, as in expr-lang. */
const LEVELS = [
  ['|', '?'],
  ['||'],
  ['&&'],
  ['==', '!=', '<', '<=', '>', '>=', ...NEGATABLE],
  ['..'],
  ['+', '-'],
  ['*', '/', '%'],
  ['unary'],
  ['**'],
  ['??'],
];
const POWERS = new Map(LEVELS.flatMap((operators, level) => operators.map((name) => [name, level + 1])));
const UNARY_POWER = POWERS.get('unary')!;
POWERS.delete('unary');

const SPELLINGS = new Map(Object.entries({ and: '&&', or: '||', not: '!', '^': '**' }));
const CONSTANTS = new Map<string, Json>(Object.entries({ true: true, false: false, null: null, nil: null }));
const HINTS = new Map(
  Object.entries({
    '=': ' Compare with "==".',
    '===': ' Compare with "==".',
    '!==': ' Compare with "!=".',
    '(': ' There are no methods: write f(x), or x | f().',
  }),
);

export function parse(tokens: Token[]): Expression {
  return new Parser(tokens).whole();
}

function literal(value: Json): Expression {
  return { kind: 'literal', value };
}

function chain(first: Expression, steps: Step[]): Expression {
  return steps.length ? { kind: 'chain', first, steps } : first;
}

class Parser {
  private position = 0;
  private depth = 0;

  constructor(private readonly tokens: Token[]) {}

  whole(): Expression {
    if (this.next.kind === 'end') throw new Fault('the expression is empty');
    const expression = this.expression();
    this.expect('}}', 'an operator');
    return expression;
  }

  private get next(): Token {
    return this.tokens[this.position];
  }

  private take(): Token {
    return this.tokens[this.position++];
  }

  private accept(text: string): boolean {
    if (this.next.text !== text) return false;
    this.position++;
    return true;
  }

  private expect(text: string, wanted = `"${text}"`): void {
    if (!this.accept(text)) throw this.unexpected(wanted);
  }

  private unexpected(wanted: string): Fault {
    return new Fault(`expected ${wanted}`, { at: this.next.at, hint: HINTS.get(this.next.text) });
  }

  /** Takes operators for as long as they bind tighter than `floor`. */
  private expression(floor = 0): Expression {
    if (++this.depth > LIMITS.valueDepth) {
      const message = `the expression is nested deeper than the limit of ${LIMITS.valueDepth} levels`;
      throw new Fault(message, { at: this.next.at });
    }
    const first = this.operand();
    const steps: Step[] = [];
    for (;;) {
      const { text, at } = this.next;
      const negated = text === 'not' && NEGATABLE.includes(this.tokens[this.position + 1].text);
      const operator = negated ? this.tokens[this.position + 1].text : (SPELLINGS.get(text) ?? text);
      const power = POWERS.get(operator) ?? 0;
      if (power <= floor) break;
      this.position += negated ? 2 : 1;
      if (operator === '|') steps.push(this.pipe(), ...this.accesses());
      else if (operator === '?') steps.push(this.choice(at));
      else {
        const right = this.expression(operator === '**' ? power - 1 : power);
        steps.push({ kind: 'binary', operator, right, at });
        if (negated) steps.push({ kind: 'unary', operator: '!', at });
      }
    }
    this.depth--;
    return chain(first, steps);
  }

  private pipe(): Step {
    if (this.next.kind !== 'name') throw this.unexpected('a function after "|"');
    const { text: name, at } = this.take();
    this.expect('(');
    const rest = this.arguments();
    return { kind: 'call', name, rest, count: rest.length + 1, at };
  }

  private choice(at: number): Step {
    const then = this.expression();
    this.expect(':');
    return { kind: 'choice', then, otherwise: this.expression(), at };
  }

  private operand(): Expression {
    const { text, at } = this.next;
    const operator = SPELLINGS.get(text) ?? text;
    if (operator !== '!' && operator !== '-' && operator !== '+')
      return chain(this.primary(), this.accesses());
    this.position++;
    const operand = this.expression(UNARY_POWER);
    if (operator === '-' && operand.kind === 'literal' && typeof operand.value === 'number')
      return literal(0 - operand.value);
    return chain(operand, [{ kind: 'unary', operator, at }]);
  }

  private primary(): Expression {
    const { kind, text, at } = this.next;
    if (kind === 'literal') return literal(this.take().value!);
    if (kind === 'name' && !POWERS.has(SPELLINGS.get(text) ?? text)) return this.named();
    // `.price` is short for `#.price`.
    if (text === '.') return { kind: 'element', name: '#', at };
    if (this.accept('[')) return { kind: 'array', elements: this.list(']', () => this.expression()) };
    if (this.accept('{')) return { kind: 'object', entries: this.list('}', () => this.entry()) };
    if (!this.accept('(')) throw this.unexpected('a value');
    const inner = this.expression();
    this.expect(')');
    return inner;
  }

  private named(): Expression {
    const { text: name, at } = this.take();
    if (CONSTANTS.has(name)) return literal(CONSTANTS.get(name)!);
    if (name === '#' || name === '#index') return { kind: 'element', name, at };
    if (name[0] === '#')
      throw new Fault(`unknown "${name}"`, { at, hint: ` Did you mean "#.${name.slice(1)}"?` });
    if (this.accept('(')) {
      const all = this.arguments();
      const call: Step = { kind: 'call', name, rest: all.slice(1), count: all.length, at };
      return chain(all[0] ?? literal(null), [call]);
    }
    const bare = name[0] !== '$';
    if (name === '$') throw new Fault('expected a name after "$"', { at });
    return { kind: 'variable', name: bare ? name : name.slice(1), bare, at };
  }

  private arguments(): Expression[] {
    return this.list(')', () => {
      // A predicate may stand in braces, as in `filter(rows, {#.price > 1})`.
      const isBlock = this.next.text === '{' && /^[#.]/.test(this.tokens[this.position + 1].text);
      if (isBlock) this.position++;
      const argument = this.expression();
      if (isBlock) this.expect('}');
      return argument;
    });
  }

  private entry(): { key: Expression; value: Expression; at: number } {
    const { kind, text, at } = this.next;
    let key: Expression;
    if (text === '(') key = this.primary();
    else if (kind === 'literal' || kind === 'name') key = literal(keyOf(this.take().value ?? text));
    else throw this.unexpected('a key');
    this.expect(':');
    return { key, value: this.expression(), at };
  }

  private list<T>(close: string, element: () => T): T[] {
    const elements: T[] = [];
    while (!this.accept(close)) {
      elements.push(element());
      if (this.next.text !== close) this.expect(',', `"," or "${close}"`);
    }
    return elements;
  }

  private accesses(): Step[] {
    const steps: Step[] = [];
    for (;;) {
      const { at } = this.next;
      const optional = this.accept('?.');
      if (this.accept('[')) steps.push(this.bracket(optional, at));
      else if (optional || this.accept('.')) {
        if (this.next.kind !== 'name') throw this.unexpected('a field name');
        steps.push({ kind: 'member', key: literal(this.take().text), optional, at });
      } else return steps;
    }
  }

  private bracket(optional: boolean, at: number): Step {
    const start = this.next.text === ':' ? undefined : this.expression();
    const isSlice = this.accept(':');
    const end = isSlice && this.next.text !== ']' ? this.expression() : undefined;
    this.expect(']');
    return isSlice
      ? { kind: 'slice', start, end, optional, at }
      : { kind: 'member', key: start!, optional, at };
  }
}
