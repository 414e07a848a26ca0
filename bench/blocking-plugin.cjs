// A node that keeps its worker's thread without using a core, so that four workers can be measured on two.
const { z } = require('zod');

const block = {
  type: 'block',
  description: 'Blocks its worker.',
  config: z.object({ ms: z.number() }),
  run: ({ ms }) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
};

module.exports = { nodes: [block] };
