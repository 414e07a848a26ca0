import { randomUUID } from 'node:crypto';
import { Connection } from '@temporalio/client';
import { SEARCH_ATTRIBUTES } from '../../src/protocol/pipeline';
import { until } from './until';

/** Temporal's `INDEXED_VALUE_TYPE_KEYWORD`. */
const KEYWORD = 2;

/** Makes a namespace on the test run's shared server, and gives the variables that lead a command there. */
export async function newNamespace() {
  const address = process.env.TEST_TEMPORAL_ADDRESS!;
  const namespace = `test-${randomUUID()}`;
  const connection = await Connection.connect({ address, connectTimeout: '1m' });
  const { workflowService, operatorService } = connection;
  const names = Object.values(SEARCH_ATTRIBUTES);
  const works = (call: Promise<unknown>) => call.then(Boolean, () => false);
  try {
    await workflowService.registerNamespace({
      namespace,
      workflowExecutionRetentionPeriod: { seconds: 86_400 as any },
    });
    // The server learns of each change a moment later.
    const searchAttributes = Object.fromEntries(names.map((name) => [name, KEYWORD]));
    await until(() => works(operatorService.addSearchAttributes({ namespace, searchAttributes })));
    const query = names.map((name) => `${name} = ""`).join(' AND ');
    await until(() => works(workflowService.countWorkflowExecutions({ namespace, query })));
  } finally {
    await connection.close();
  }
  return { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace };
}
