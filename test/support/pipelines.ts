// Short ways to write pipelines in tests.

export const DISPATCHES = ['activity', 'child', 'chunk'] as const;

export const step = (name: string, type: string, config?: object, more?: object) => ({
  name,
  type,
  config,
  ...more,
});
export const constant = (name: string, value: unknown, more?: object) => step(name, 'set', { value }, more);
export const each = (sourceArray: unknown, config: object, body: object[], more?: object) =>
  step('Each', 'forEach', { sourceArray, ...config }, { body, ...more });

/** Posts to the API whose address is `$vars.api`. */
export const send = (body: unknown = '{{ $item }}', more?: object) =>
  step('Send', 'http', { method: 'POST', url: '{{ $vars.api }}/send', body }, more);

export const resultOf = (name: string) => `{{ $node["${name}"].result }}`;
export const range = (length: number) => Array.from({ length }, (_, index) => index);

export async function all<T>(values: AsyncIterable<T>) {
  const array: T[] = [];
  for await (const value of values) array.push(value);
  return array;
}

/** For a test of an API that honours keys: a call that got no answer is sent again, and a Stop does not wait for it. */
export const SENDS_AGAIN = { settings: { repeat: 'always' } };
export const sendAgain = (body?: unknown) => send(body, SENDS_AGAIN);
