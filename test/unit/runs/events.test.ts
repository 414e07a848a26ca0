import { defaultPayloadConverter } from '@temporalio/common';
import { temporal as proto } from '@temporalio/proto';
import { passingPlain } from '../../../src/platform/codecs/decode';
import { FOREIGN_ACTIVITY_ID, FOREIGN_MEMO } from '../../../src/protocol/foreign';
import { EventReader, argumentOf, resultOf } from '../../../src/sdk/runs/history/events';

const { History } = proto.api.history.v1;
const plain = (value: unknown) => defaultPayloadConverter.toPayload(value);
const hidden = (value: unknown) => ({
  metadata: { encoding: Buffer.from('binary/reversed') },
  data: Buffer.from(JSON.stringify(value)).reverse(),
});
/** It refuses what it did not write, as many codecs do. */
const codec = passingPlain({
  encode: async (payloads) => payloads,
  decode: async (payloads: any[]) =>
    payloads.map(({ metadata, data }) => {
      if (String(metadata.encoding) !== 'binary/reversed') throw new Error('not mine');
      return plain(JSON.parse(Buffer.from(data).reverse().toString()));
    }),
});

function readerOf(events: object[], payloadCodecs: object[]) {
  const numbered = events.map((event, at) => ({ eventId: at + 1, ...event })).reverse();
  const wire = History.encode(History.fromObject({ events: numbered })).finish();
  const temporal: any = {
    options: { namespace: 'default', loadedDataConverter: { payloadCodecs } },
    workflowService: { getWorkflowExecutionHistoryReverse: async () => ({ history: History.decode(wire) }) },
  };
  const reader = new EventReader(temporal, 'april', 'run');
  return () => reader.next({ workflowExecutionInfo: { historyLength: events.length } } as any);
}

const ours = { kind: 'node', node: 'Send' };
const calls = (payload: object, activityId: string, memo?: object) => {
  const payloads = { payloads: [payload] };
  return [
    { activityTaskScheduledEventAttributes: { activityId, input: payloads } },
    { startChildWorkflowExecutionInitiatedEventAttributes: { workflowId: 'child', memo, input: payloads } },
    { activityTaskCompletedEventAttributes: { scheduledEventId: 1, result: payloads } },
    {
      childWorkflowExecutionFailedEventAttributes: {
        initiatedEventId: 2,
        failure: { applicationFailureInfo: { details: payloads } },
      },
    },
  ];
};
const readAll = (events: any[]) => events.map((event) => argumentOf(event) ?? resultOf(event));

test.each([hidden, plain])('payloads are read through the codec, and from before it (%p)', async (write) => {
  expect(readAll(await readerOf(calls(write(ours), '1'), [codec])())).toEqual([ours, ours, ours, ours]);
});

test.each([plain, hidden])("a user's own calls are not taken for Fanfold's (%p)", async (write) => {
  const events = calls(write(ours), `${FOREIGN_ACTIVITY_ID}1`, { fields: { [FOREIGN_MEMO]: plain('Send') } });
  expect(readAll(await readerOf(events, [])()).filter(Boolean)).toEqual([]);
});

test("a failure's text is restored", async () => {
  const failure = { message: 'Encoded failure', encodedAttributes: hidden({ message: 'no such row' }) };
  const [event] = await readerOf([{ workflowExecutionFailedEventAttributes: { failure } }], [codec])();
  expect(event.workflowExecutionFailedEventAttributes!.failure!.message).toBe('no such row');
});

test('a reader without the codec says so every time, and skips nothing', async () => {
  const next = readerOf(calls(hidden(ours), '1'), []);
  for (let time = 0; time < 2; time++)
    await expect(next()).rejects.toMatchObject({ code: 'CODEC', message: expect.stringMatching(/--codec/) });
});
