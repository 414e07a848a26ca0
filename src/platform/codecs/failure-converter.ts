import { DefaultFailureConverter } from '@temporalio/common';

/** For a client or a worker that has a codec. Temporal leaves a failure's texts readable unless told not to. */
export const failureConverter = new DefaultFailureConverter({ encodeCommonAttributes: true });
