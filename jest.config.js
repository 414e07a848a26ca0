const project = (name, options) => ({
  displayName: name,
  testEnvironment: 'node',
  roots: [`<rootDir>/test/${name}`],
  moduleNameMapper: { '^(\\.\\.?/.*)\\.js$': ['$1.js', '$1'] },
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  ...options,
});

module.exports = {
  testTimeout: 120_000,
  // Integration tests mostly wait, so even two cores can take two files at once.
  maxWorkers: 2,
  projects: [project('unit'), project('integration'), project('slow'), project('services')],
};
