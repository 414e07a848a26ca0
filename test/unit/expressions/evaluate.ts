import { compileTemplate } from '../../../src/language/expressions/template';
import type { Variables } from '../../../src/language/expressions/types';
import { materialize, view } from '../../../src/platform/values/collection';

/** The same elements as a Collection with small pages. `onRead` is told of each page that is read. */
export function paged(elements: any[], pageLength = 2, onRead = () => {}) {
  return view(elements.length, async function* (start) {
    for (let at = start; at < elements.length; at += pageLength) {
      onRead();
      yield elements.slice(at, at + pageLength);
    }
  });
}

export function variablesOf(values: Record<string, any> = {}): Variables {
  return {
    get: (name) => (name === '*' ? values : Object.hasOwn(values, name) ? values[name] : null),
    secret: (name) => `secret ${name}`,
    async collect(pages) {
      const all = [];
      for await (const page of pages) for (const element of page) all.push(element);
      return paged(all, 1000);
    },
  };
}

export function render(template: any, values = {}, options = {}) {
  return compileTemplate(template, options).evaluate(variablesOf(values));
}

/** The value of one expression, in memory. */
export async function evaluate(expression: string, values = {}) {
  return materialize(await render(`{{ ${expression} }}`, values));
}

export function problemsOf(template: any) {
  return compileTemplate(template).problems.map(({ message }) => message);
}
