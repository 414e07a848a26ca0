import { setTimeout as sleep } from 'node:timers/promises';

export async function until(holds: () => unknown, what = String(holds)) {
  for (const giveUpAt = Date.now() + 200_000; ;) {
    const askedAt = Date.now();
    if (await holds()) return;
    if (askedAt > giveUpAt) throw new Error(`Gave up waiting for ${what}`);
    // A question that is dear to answer is asked less often, which leaves the cores to what is waited for.
    await sleep(Math.min(20 + 4 * (Date.now() - askedAt), 500));
  }
}
