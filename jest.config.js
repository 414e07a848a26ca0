const project = (name, options) => ({
  displayName: name,
  testEnvironment: 'node',
  roots: [`<rootDir>/test/${name}`],
  moduleNameMapper: { '^(\\.\\.?/.*)\\.js$': ['$1.js', '$1'] },
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  ...options,
});

const withServer = {
  globalSetup: '<rootDir>/test/support/global-setup.ts',
  globalTeardown: '<rootDir>/test/support/global-teardown.ts',
};

module.exports = {
  testTimeout: 120_000,
  // Tests on a server mostly wait, so even two cores can take three files at once.
  maxWorkers: 3,
  maxConcurrency: 8,
  projects: [
    project('unit'),
    // As a user's own tests are: plain JavaScript, on the built package.
    { displayName: 'examples', roots: ['<rootDir>/examples'], transform: {} },
    project('integration', withServer),
    project('slow', withServer),
    project('services', withServer),
  ],
};
