import type { Json } from './value';

declare const holds: unique symbol;

/**
 * A `T` as it travels through Temporal: JSON in which the large parts are references into the value store.
 * Plain objects and arrays of packed values are themselves packed, so a workflow can put them together.
 */
export type Packed<T> = Json & { readonly [holds]?: T };
