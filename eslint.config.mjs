import js from '@eslint/js';
import globals from 'globals';
import tseslint from 'typescript-eslint';

/** Each layer, and the layers that it may import. */
const LAYERS = {
  values: [],
  system: [],
  engine: ['values'],
  expressions: ['values'],
  schemas: ['values'],
  protocol: ['values', 'engine'],
  store: ['values', 'system'],
  journal: ['values', 'engine', 'store'],
  codecs: ['values', 'store'],
  nodes: ['values', 'system', 'engine', 'expressions', 'schemas'],
  connections: ['values', 'system', 'engine', 'nodes'],
  pipeline: ['values', 'engine', 'expressions', 'schemas', 'nodes', 'connections'],
  workflows: ['values', 'engine', 'protocol'],
};
LAYERS.runtime = [...LAYERS.pipeline, 'system', 'pipeline', 'protocol', 'store', 'journal'];
LAYERS.state = LAYERS.runtime;
LAYERS.dataflow = [...LAYERS.runtime, 'runtime', 'state'];
LAYERS.activities = [...LAYERS.dataflow, 'dataflow', 'codecs'];
LAYERS.hosting = [...LAYERS.activities, 'activities'];
LAYERS.runs = [...LAYERS.dataflow, 'dataflow', 'codecs'];
LAYERS.client = [...LAYERS.runs, 'runs', 'hosting'];
LAYERS.serve = [...LAYERS.client, 'client'];
LAYERS.ui = ['values', 'engine', 'expressions', 'nodes', 'pipeline', 'client'];
LAYERS.cli = ['values', 'hosting', 'client', 'serve', 'ui'];

/** The further layers whose types alone a layer may import. */
const TYPES_ONLY = {
  workflows: ['activities', 'dataflow'],
  runs: ['hosting'],
  ui: ['dataflow', 'runs'],
  cli: ['dataflow', 'protocol', 'runs'],
};

const NODE = { regex: '^node:', message: 'This layer must run in the workflow sandbox.' };
const TEMPORAL = { regex: '^@temporalio/', message: 'This layer must not depend on Temporal.' };
const ALSO_BANNED = {
  values: [NODE, TEMPORAL],
  engine: [NODE, TEMPORAL],
  protocol: [NODE, TEMPORAL],
  workflows: [NODE],
  system: [TEMPORAL],
  expressions: [TEMPORAL],
  schemas: [TEMPORAL],
  store: [TEMPORAL],
  journal: [TEMPORAL],
  runtime: [TEMPORAL],
  state: [TEMPORAL],
  nodes: [TEMPORAL],
  connections: [TEMPORAL],
  pipeline: [TEMPORAL],
  dataflow: [TEMPORAL],
};

const importRules = Object.entries(LAYERS).map(([layer, allowed]) => {
  const others = Object.keys(LAYERS).filter((other) => other !== layer && !allowed.includes(other));
  const wrongWay = others.map((other) => ({
    regex: `^(\\.\\./)+${other}(/|$)`,
    allowTypeImports: TYPES_ONLY[layer]?.includes(other) ?? false,
    message: `src/${layer} may import only: ${allowed.join(', ') || 'itself'}.`,
  }));
  return {
    files: [`src/${layer}/**/*.{ts,tsx}`],
    rules: {
      '@typescript-eslint/no-restricted-imports': [
        'error',
        { patterns: [...wrongWay, ...(ALSO_BANNED[layer] ?? [])] },
      ],
    },
  };
});

export default tseslint.config(
  { ignores: ['dist', 'coverage'] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.node } } },
  { files: ['**/*.{ts,tsx}'], extends: [tseslint.configs.recommended] },
  {
    files: ['src/**/*.{ts,tsx}'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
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
    files: ['test/**'],
    languageOptions: { globals: { ...globals.jest } },
    rules: { '@typescript-eslint/no-explicit-any': 'off', '@typescript-eslint/no-require-imports': 'off' },
  },
  ...importRules,
);
