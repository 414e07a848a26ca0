import { setTimeout as sleep } from 'node:timers/promises';

export async function until(holds: () => unknown, what = String(holds)) {
  for (const giveUpAt = Date.now() + 200_000; !(await holds()); await sleep(20)) {
    if (Date.now() > giveUpAt) throw new Error(`Gave up waiting for ${what}`);
  }
}
