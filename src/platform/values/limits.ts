const MIB = 1024 * 1024;

export const LIMITS = {
  pipelineBytes: MIB,
  pipelineNodes: 1000,
  loopDepth: 10,
  /** One item, or one value that is not a collection. */
  valueBytes: 16 * MIB,
  /** One value that is bytes. */
  binaryBytes: 256 * MIB,
  /** Of a call to a user's own activity or workflow. Temporal allows 2 MiB, and a codec may add a third. */
  argumentsBytes: 1_500_000,
  /** The rows of one `keyBy`, as JSON. */
  lookupBytes: 1024 * MIB,
  valueDepth: 200,
  loopItems: 100_000_000,
  expressionLength: 10_000,
  /** A pipeline's values between runs, as JSON. */
  stateBytes: 64 * 1024,
  scriptMemoryBytes: 128 * MIB,
  /** A larger value is shown in a report as a reference. */
  reportValueBytes: MIB,
} as const;
