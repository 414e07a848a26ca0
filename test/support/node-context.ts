import type { NodeContext } from '../../src/nodes/define';
import { Environment } from '../../src/nodes/environment';
import { listenTo } from '../../src/platform/system/abort';

/** A context for calling a node's `run` or `commit` directly, outside any pipeline. */
export function nodeContext(environment: Environment, overrides: Partial<NodeContext> = {}): NodeContext {
  const unsupported = () => {
    throw new Error('pass this member of the context as an override');
  };
  const context: NodeContext = {
    node: 'Node',
    pipeline: 'test',
    runId: 'run',
    idempotencyKey: 'key',
    signal: new AbortController().signal,
    onAbort: (listener) => listenTo(context.signal, listener),
    untimed: (promise) => promise,
    holdRequests() {},
    part: (request) => request(),
    connection: unsupported,
    timeoutMs: 60_000,
    input: null,
    environment,
    transaction: undefined,
    async collect(pages) {
      const all = [];
      for await (const page of pages) for (const element of page) all.push(element);
      return all;
    },
    async collectResumable(pages) {
      const all = [];
      for await (const { items } of pages(undefined)) all.push(...items);
      return all;
    },
    storeBytes: unsupported,
    warn: unsupported,
    evaluate: unsupported,
    variables: unsupported,
    log: unsupported,
    written: {},
    evaluateField: unsupported,
    setMetadata() {},
    setOriginal() {},
    originalOf: () => undefined,
    takeBranch: unsupported,
    holdFor: unsupported,
    runAgainIn: unsupported,
    isAgain: false,
    ...overrides,
  };
  return context;
}
