import path from 'node:path';
import js from '@eslint/js';
import globals from 'globals';
import tseslint from 'typescript-eslint';

/** Each layer's folder in `src`. A file belongs to the longest that it is in. */
const FOLDERS = {
  values: 'platform/values',
  system: 'platform/system',
  store: 'platform/store',
  codecs: 'platform/codecs',
  hosting: 'platform/hosting',
  expressions: 'language/expressions',
  schemas: 'language/schemas',
  pipeline: 'language/pipeline',
  engine: 'engine',
  log: 'engine/log',
  item: 'engine/item',
  nodes: 'nodes',
  keepers: 'keepers',
  state: 'keepers/state',
  dataflow: 'formats/dataflow',
  protocol: 'protocol',
  workflows: 'workflows',
  activities: 'activities',
  runs: 'sdk/runs',
  client: 'sdk/client',
  simulation: 'sdk/simulation',
  cli: 'apps/cli',
  ui: 'apps/ui',
  serve: 'apps/serve',
};

/** Each layer, and the layers that it may import. */
const LAYERS = {
  values: [],
  system: [],
  engine: ['values'],
  keepers: ['values', 'engine'],
  expressions: ['values', 'system'],
  schemas: ['values'],
  protocol: ['values', 'engine', 'keepers'],
  store: ['values', 'system'],
  log: ['values', 'engine', 'store'],
  codecs: ['values', 'store'],
  nodes: ['values', 'system', 'engine', 'keepers', 'expressions', 'schemas'],
  pipeline: ['values', 'engine', 'keepers', 'expressions', 'schemas', 'nodes'],
  workflows: ['values', 'engine', 'keepers', 'protocol'],
};
LAYERS.item = [...LAYERS.pipeline, 'system', 'pipeline', 'protocol', 'store', 'log'];
LAYERS.state = LAYERS.item;
LAYERS.dataflow = [...LAYERS.item, 'item', 'state'];
LAYERS.activities = [...LAYERS.dataflow, 'dataflow', 'runs', 'codecs'];
LAYERS.hosting = [...LAYERS.activities, 'activities'];
LAYERS.runs = [...LAYERS.dataflow, 'dataflow', 'codecs'];
LAYERS.client = [...LAYERS.runs, 'runs', 'hosting'];
LAYERS.simulation = [...LAYERS.runs, 'runs', 'client'];
LAYERS.serve = [...LAYERS.client, 'client'];
LAYERS.ui = ['values', 'engine', 'expressions', 'nodes', 'pipeline', 'client'];
LAYERS.cli = ['values', 'system', 'hosting', 'client', 'serve', 'ui'];

/** The further layers whose types alone a layer may import. */
const TYPES_ONLY = {
  workflows: ['activities', 'dataflow'],
  state: ['item'],
  runs: ['hosting'],
  ui: ['dataflow', 'runs'],
  cli: ['dataflow', 'protocol', 'runs'],
};

const IN_WORKFLOW_SANDBOX = ['values', 'engine', 'keepers', 'protocol', 'workflows'];
const WITH_TEMPORAL = [
  'workflows',
  'activities',
  'codecs',
  'hosting',
  'runs',
  'client',
  'cli',
  'ui',
  'serve',
];

function layerOf(file) {
  const inSource = `${path.relative(path.join(import.meta.dirname, 'src'), file)}/`;
  const layers = Object.keys(FOLDERS).filter((layer) => inSource.startsWith(`${FOLDERS[layer]}/`));
  return layers.sort((a, b) => FOLDERS[b].length - FOLDERS[a].length)[0];
}

function objectionTo(file, imported, isTypeOnly) {
  const layer = layerOf(file);
  if (!layer) return undefined;
  if (imported.startsWith('node:') && IN_WORKFLOW_SANDBOX.includes(layer))
    return 'This layer must run in the workflow sandbox.';
  if (imported.startsWith('@temporalio/') && !WITH_TEMPORAL.includes(layer))
    return 'This layer must not depend on Temporal.';
  const other = imported.startsWith('.') && layerOf(path.resolve(path.dirname(file), imported));
  const allowed = [layer, ...LAYERS[layer], ...((isTypeOnly && TYPES_ONLY[layer]) || [])];
  if (other && !allowed.includes(other))
    return `The layer "${layer}" may import only: ${allowed.join(', ')}.`;
}

const layers = {
  create: (context) => ({
    'ImportDeclaration, ExportNamedDeclaration[source], ExportAllDeclaration'(node) {
      const isTypeOnly = (node.importKind ?? node.exportKind) === 'type';
      const message = objectionTo(context.filename, node.source.value, isTypeOnly);
      if (message) context.report({ node, message });
    },
  }),
};

export default tseslint.config(
  { ignores: ['dist', 'coverage'] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.node } } },
  { files: ['**/*.{ts,tsx}'], extends: [tseslint.configs.recommended] },
  {
    files: ['src/**/*.{ts,tsx}'],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { fanfold: { rules: { layers } } },
    rules: {
      'fanfold/layers': 'error',
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
      '@typescript-eslint/consistent-type-imports': ['error', { disallowTypeAnnotations: false }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      'no-restricted-syntax': [
        'error',
        {
          selector: 'TSImportType Literal[value=/^\\./], TSExternalModuleReference',
          message: 'Use an import statement. The check for circles of imports cannot see this form.',
        },
      ],
    },
  },
  {
    files: ['test/**', 'examples/**/*.test.js'],
    languageOptions: { globals: { ...globals.jest } },
    rules: { '@typescript-eslint/no-explicit-any': 'off', '@typescript-eslint/no-require-imports': 'off' },
  },
);
