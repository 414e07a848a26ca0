// Node types for tests: work that goes as it is told, one that kills its worker, and one that keeps it busy.
const { appendFileSync } = require('node:fs');
const { setImmediate: tick } = require('node:timers/promises');
const { z } = require('zod');

const attempts = new Map();

const work = {
  type: 'work',
  description: 'Takes so many ticks, fails so many times, and then gives its value.',
  config: z.object({ value: z.unknown(), ticks: z.number(), failures: z.number(), transient: z.boolean() }),
  callsOut: true,
  async run({ value, ticks, failures, transient }, { idempotencyKey }) {
    for (let left = ticks; left > 0; left--) await tick();
    const attempt = (attempts.get(idempotencyKey) ?? 0) + 1;
    attempts.set(idempotencyKey, attempt);
    if (attempt <= failures) throw Object.assign(new Error('no luck'), { code: 'UNLUCKY', transient });
    return value;
  },
};

const crash = {
  type: 'crash',
  description: 'Kills its process.',
  config: z.object({}),
  callsOut: true,
  run: () => process.kill(process.pid, 'SIGKILL'),
};

const block = {
  type: 'block',
  description: 'Adds a dot to a file, and keeps the thread for so long.',
  config: z.object({ ms: z.number(), note: z.string() }),
  run({ ms, note }) {
    appendFileSync(note, '.');
    return Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  },
};

module.exports = { nodes: [work, crash, block] };
