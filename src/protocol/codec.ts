/**
 * A global of the workflow bundle, which a worker with a codec sets. The bundle is built once for all workers,
 * and without a codec Temporal's UI should show why a run failed.
 */
export const HAS_CODEC_GLOBAL = '__FANFOLD_HAS_CODEC__';

/** How the identity of a worker with a codec ends, so that a client can tell before it starts a run. */
export const HAS_CODEC_IDENTITY = '+codec';
