// A user's own Temporal worker, which knows nothing of Fanfold. It tells the API at argv[2] of every call.
const { ApplicationFailure, Context } = require('@temporalio/activity');
const { RawValue } = require('@temporalio/common');
const { NativeConnection, Worker } = require('@temporalio/worker');

const [api, taskQueue = 'billing', codec] = process.argv.slice(2);
const tell = (body) => fetch(api, { method: 'POST', body: JSON.stringify(body) });

const raw = (encoding, text) =>
  RawValue.fromPayload({ metadata: { encoding: Buffer.from(encoding) }, data: Buffer.from(text) });
const PROTOBUF = raw('json/protobuf', '{}');

const activities = {
  /** `plan` says how each attempt under one activity id ends. */
  async charge({ id, plan = [], hang }, currency, attempt = Context.current().info.attempt) {
    await tell({ id, hang, attempt, key: Context.current().info.activityId });
    const ending = plan[attempt - 1] ?? plan.at(-1);
    if (ending === 'declined') throw ApplicationFailure.nonRetryable('the card was declined', 'CardDeclined');
    if (ending === 'down') throw ApplicationFailure.retryable('the bank is down', 'BankDown');
    if (ending === 'protobuf') throw ApplicationFailure.nonRetryable('see the details', 'Proto', PROTOBUF);
    if (ending === 'lost') throw ApplicationFailure.retryable('no such card yet', 'NotFoundError');
    if (ending === 'slow') await Context.current().sleep(3000);
    return { receipt: currency + id };
  },
  echo: async (value) => value,
  raw: async (encoding, text) => raw(encoding, text),
  note: async (id) => void (await tell({ id })),
  async linger(id) {
    await tell({ id: `${id} began` });
    try {
      for (;;)
        await Context.current()
          .sleep(50)
          .then(() => Context.current().heartbeat());
    } finally {
      await tell({ id: `${id} cancelled` });
    }
  },
};

async function main() {
  const { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace } = process.env;
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address }),
    namespace,
    taskQueue,
    activities,
    dataConverter: { payloadCodecs: codec ? require(codec).codecs : [] },
    workflowsPath: require.resolve('./own-workflows.cjs'),
    maxHeartbeatThrottleInterval: 100,
  });
  await worker.run();
}
void main();
