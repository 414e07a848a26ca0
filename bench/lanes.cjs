/** Runs the items 0, 1, 2… with so many in flight. */
exports.inLanes = async function inLanes({ items, concurrency }, run) {
  let next = 0;
  const lane = async () => {
    while (next < items) await run(next++);
  };
  await Promise.all(Array.from({ length: concurrency }, lane));
};
