// Tests this recipe without a server or a CRM: npx jest --selectProjects examples
const path = require('node:path');
const { simulate } = require('fanfold');

const PIPELINE = path.join(__dirname, 'pipeline.yaml');

const contact = (id, more) => ({
  id,
  company: 'Acme',
  email: `${id}@example.com`,
  country: 'PT',
  consent: true,
  ...more,
});
const accept = ({ body }) => ({ body: { results: body.records.map(({ id }) => ({ crmId: `crm-${id}` })) } });

test('only valid contacts who gave consent are sent', async () => {
  const { report, requests } = await simulate(PIPELINE, {
    mocks: {
      Contacts: () => [contact('a'), contact('b', { consent: false }), contact('c', { email: 'none' })],
      Create: accept,
    },
  });
  expect(requests.Create).toMatchObject([{ method: 'POST', body: { records: [{ id: 'a' }] } }]);
  expect(report.nodes['Each contact'].items).toEqual({ total: 3, succeeded: 1, skipped: 1, failed: 1 });
});

test('a busy CRM is asked again, and the ids are saved', async () => {
  const { report, requests } = await simulate(PIPELINE, {
    mocks: {
      Contacts: () => [contact('a')],
      Create: (request, { attempt }) =>
        attempt === 1 ? { status: 429, headers: { 'retry-after': 600 } } : accept(request),
    },
  });
  expect(report.status).toBe('completed');
  expect(requests.Create).toHaveLength(2);
  expect(requests.Ids).toEqual([{ path: 'out/crm-ids.csv', value: { id: 'a', crmId: 'crm-a' } }]);
});
