import { CancellationScope, condition } from '@temporalio/workflow';

/** Their results share one payload. */
const MOST_AT_ONCE = 16;

interface Waiting<Request, Result> {
  request: Request;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/**
 * Serves the requests that a workflow makes at one moment with one call of `serve`, which gives a result for
 * each. A local activity costs about as much as a whole item, however little it does. It cannot be cancelled.
 */
export function batched<Request, Result>(
  serve: (requests: Request[]) => Promise<{ results: Result[] }>,
): (request: Request) => Promise<Result> {
  let open: Waiting<Request, Result>[] | undefined;

  async function flush(batch: Waiting<Request, Result>[]): Promise<void> {
    // Temporal looks at a condition once all else that can run has run.
    await condition(() => true);
    if (open === batch) open = undefined;
    try {
      const { results } = await serve(batch.map(({ request }) => request));
      batch.forEach(({ resolve }, at) => resolve(results[at]));
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
  }

  return (request) =>
    new Promise((resolve, reject) => {
      if (!open || open.length === MOST_AT_ONCE) {
        const batch = (open = []);
        void CancellationScope.nonCancellable(() => flush(batch));
      }
      open.push({ request, resolve, reject });
    });
}
