import js from '@eslint/js';
import globals from 'globals';
import tseslint from 'typescript-eslint';

/** Each layer, and the layers that it may import. */
const LAYERS = {
  values: [],
  system: [],
  protocol: ['values', 'engine'],
  engine: ['values'],
  expressions: ['values'],
  store: ['values', 'system', 'engine'],
  nodes: ['values', 'system', 'engine', 'expressions'],
  pipeline: ['values', 'engine', 'expressions', 'nodes'],
  dataflow: ['values', 'engine', 'expressions', 'nodes', 'pipeline'],
  workflows: ['values', 'engine', 'protocol'],
  activities: [
    'values',
    'system',
    'engine',
    'expressions',
    'nodes',
    'pipeline',
    'dataflow',
    'store',
    'protocol',
  ],
  embedded: ['values', 'system'],
  deployment: ['values', 'system', 'embedded'],
  client: [
    'values',
    'system',
    'engine',
    'expressions',
    'nodes',
    'pipeline',
    'dataflow',
    'store',
    'embedded',
    'deployment',
    'protocol',
  ],
  ui: ['values', 'engine', 'nodes', 'pipeline', 'client'],
  cli: ['values', 'deployment', 'client', 'ui'],
  worker: ['values', 'nodes', 'dataflow', 'store', 'protocol', 'activities', 'deployment'],
};

/** The further layers whose types alone a layer may import. The worker is slow to load, so it is loaded with `import()`. */
const TYPES_ONLY = {
  protocol: ['dataflow'],
  workflows: ['activities'],
  client: ['worker'],
  ui: ['dataflow'],
  cli: ['dataflow', 'protocol', 'worker'],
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
  store: [TEMPORAL],
  nodes: [TEMPORAL],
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
    },
  },
  {
    files: ['test/**'],
    languageOptions: { globals: { ...globals.jest } },
    rules: { '@typescript-eslint/no-explicit-any': 'off', '@typescript-eslint/no-require-imports': 'off' },
  },
  ...importRules,
);
