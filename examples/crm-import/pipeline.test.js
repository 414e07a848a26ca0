// Tests this recipe without a server or a CRM: npx jest --selectProjects examples
const path = require('node:path');
const { simulate } = require('fanfold');

const PIPELINE = path.join(__dirname, 'pipeline.yaml');

const Contacts = () => [
  { id: 'a', country: 'PT' },
  { id: 'b', country: 'UK' },
];

test('a row that the CRM refuses fails alone, and an alert is sent', async () => {
  const { report, requests } = await simulate(PIPELINE, {
    mocks: {
      Contacts,
      Create: () => ({ body: { results: [{ crmId: 1 }, { error: 'unknown country UK' }] } }),
      Alert: () => ({ status: 200 }),
    },
  });
  expect(requests.Create).toMatchObject([{ body: { records: Contacts().map((contact) => ({ contact })) } }]);
  expect(report.nodes['Each contact'].items).toMatchObject({ total: 2, succeeded: 1, failed: 1 });
  expect(requests.Alert).toMatchObject([{ body: { status: 'completed_with_errors' } }]);
});

test('a busy CRM is asked again', async () => {
  const { report, requests } = await simulate(PIPELINE, {
    mocks: {
      Contacts: () => Contacts().slice(0, 1),
      Create: (request, { attempt }) =>
        attempt === 1
          ? { status: 429, headers: { 'retry-after': 600 } }
          : { body: { results: [{ crmId: 1 }] } },
    },
  });
  expect(report.status).toBe('completed');
  expect(requests.Create).toHaveLength(2);
});
