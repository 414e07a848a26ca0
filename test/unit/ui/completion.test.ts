import { Registry } from '../../../src/nodes/registry';
import { catalogOf } from '../../../src/apps/ui/design/view';
import { suggest } from '../../../src/apps/ui/web/designer/completion';

const catalog = catalogOf(new Registry([]));
const HEAD = 'name: p\nnodes:\n  - name: First\n    type: log\n';

/** The caret is at the `|`. */
function labelsAt(text: string) {
  const { index, 0: word } = /\w*\|/.exec(text)!;
  return suggest(text.replace('|', ''), index, index + word.length - 1, catalog).map(({ label }) => label);
}

test.each([
  ['a key of the document', `${HEAD}se|`, 'settings', 'nodes'],
  ['a key of a node', `${HEAD}    wh|`, 'when', 'type'],
  ['a type', `${HEAD}  - name: B\n    type: ht|`, 'http', 'name'],
  [
    "a key of that type's config",
    `${HEAD}  - type: http\n    config:\n      url: x\n      |\n`,
    'method',
    'url',
  ],
  ['the first key of a config', `${HEAD}  - type: http\n    config:\n      me|`, 'method', 'sourceArray'],
  [
    'a key between braces',
    `${HEAD}  - { type: forEach, config: { sourceArray: [], er| } }`,
    'errorMode',
    'url',
  ],
  ['a choice', `${HEAD}  - type: forEach\n    config:\n      errorMode: |\n`, 'continue', 'all'],
  ['a node to wait for', `${HEAD}  - name: B\n    after: [F|]`, 'First', 'log'],
  [
    'a key of a variant',
    `${HEAD}  - type: forEach\n    config:\n      iterate: { by: split, | }`,
    'separator',
    'size',
  ],
  [
    'a key in a body',
    `${HEAD}  - type: forEach\n    body:\n      - type: wait\n        config:\n          |`,
    'duration',
    'name',
  ],
])('suggests %s', (_, text, wanted, unwanted) => {
  expect(labelsAt(text)).toContain(wanted);
  expect(labelsAt(text)).not.toContain(unwanted);
});

test("suggests nothing in the user's own data", () => {
  expect(labelsAt(`${HEAD}  - type: http\n    config:\n      body:\n        - |`)).toEqual([]);
});
