// What the groups that run loops share: the API and the workers, each in a process of its own, and a client.
import assert from 'node:assert/strict';
import { Pool } from 'undici';
import { PROJECT, sdkOf } from './builds.mjs';
import { start } from './measure.mjs';

/** `options` are those of `connect` and `createWorker`. */
export async function withRig(options, work, { workers = 1, build = PROJECT } = {}) {
  const api = await start('api.mjs');
  const fleet = [];
  while (fleet.length < workers) fleet.push(await start('worker.mjs', [JSON.stringify(options), build]));
  const client = await sdkOf(build).connect(options);
  const pool = new Pool(api.message);

  /** `body` is a node, or several in a row. */
  async function runLoop(items, config, body, more) {
    const loop = {
      name: 'Each',
      type: 'forEach',
      config: { sourceArray: `{{ 0..${items - 1} }}`, ...config },
    };
    const run = await client.start({
      name: 'bench',
      ...more,
      nodes: [{ ...loop, body: [body].flat().map((node, at) => ({ name: `Work${at || ''}`, ...node })) }],
    });
    const { output, error } = await run.result();
    assert.equal(output?.successCount, items, error);
  }

  try {
    await work({
      client,
      api: api.message,
      runLoop,
      /** A loop that sends so many POSTs for each item, one after the other. */
      runPosts: (items, route, config, posts = 1) =>
        runLoop(
          items,
          config,
          Array(posts).fill({
            type: 'http',
            config: { method: 'POST', url: `${api.message}/${route}`, body: { id: '{{ $item }}' } },
          }),
        ),
      /** The same POST by the quickest means that Node has, on connections that stay open. */
      async post(route, id) {
        const { statusCode, body } = await pool.request({
          path: `/${route}`,
          method: 'POST',
          headers: { 'content-type': 'application/json' },
          body: JSON.stringify({ id }),
        });
        assert.equal(statusCode, 200);
        return body.json();
      },
    });
  } finally {
    await pool.close();
    for (const { child } of [api, ...fleet]) child.disconnect();
    await Promise.all(fleet.map(({ exited }) => exited));
    await client.close();
  }
}
