import { TemporalKeepers } from '../../src/activities/keepers';

const grpcError = (code: number) =>
  Object.assign(new Error(`code ${code}`), { code, details: '', metadata: {} });

function keeperThatFirstThrows(error: Error) {
  const executeUpdateWithStart = jest.fn().mockRejectedValueOnce(error).mockResolvedValue(['answer']);
  const client: any = { workflow: { executeUpdateWithStart } };
  return new TemporalKeepers({ client, taskQueue: 'queue', serve: async () => {} }).get('permits', 'crm');
}

test.concurrent.each([
  ['too many updates in flight', grpcError(8)],
  ['a workflow task that timed out', grpcError(9)],
  ['a server that is away', new Error('failed', { cause: grpcError(14) })],
])('a request to a keeper waits out %s', async (_, error) => {
  expect(await keeperThatFirstThrows(error).send({} as any)).toBe('answer');
});

test.each([grpcError(7), new Error('no gRPC error')])('it fails for %s', async (error) => {
  await expect(keeperThatFirstThrows(error).send({} as any)).rejects.toBe(error);
});
