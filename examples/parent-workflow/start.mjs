// Runs a workflow of your own that has a pipeline as its child. First start "fanfold dev" or "fanfold worker".
// Usage: TEMPORAL_ADDRESS=<the address that dev prints> node examples/parent-workflow/start.mjs
import fs from 'node:fs';
import path from 'node:path';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';

const { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace } = process.env;
const here = (name) => path.join(import.meta.dirname, name);

Runtime.install({ logger: new DefaultLogger('ERROR') });
const connection = await NativeConnection.connect({ address });
const worker = await Worker.create({
  connection,
  namespace,
  taskQueue: 'accounts',
  workflowsPath: here('workflows.cjs'),
});
const result = await worker.runUntil(
  new Client({ connection, namespace }).workflow.execute('monthEnd', {
    taskQueue: 'accounts',
    workflowId: `month-end-${Date.now()}`,
    args: [fs.readFileSync(here('pipeline.yaml'), 'utf8'), [{ net: 100 }, { net: -5 }, { net: 40 }]],
  }),
);
await connection.close();
console.log(JSON.stringify(result));
