import { readFile, writeFile } from 'node:fs/promises';
import { futimesSync, statSync } from 'node:fs';
import path from 'node:path';
import type { Client } from '@temporalio/client';
import { FileLock } from '../system/lock';
import type { Target } from './target';
import { orMissing } from '../system/files';

/** Temporal's `TaskQueueType`. */
const TASKS = { workflow: 1, activity: 2 };
/** Temporal lists a poller for five minutes after it has gone, and a live one polls at least once a minute. */
const POLLER_SEEN_WITHIN_S = 75;

const TOUCH_EVERY_MS = 2000;
const TOUCHED_WITHIN_MS = 15_000;

/** A suspended process keeps its locks, so a worker also touches the file for as long as it really runs. */
export class WorkerLock extends FileLock {
  private timer?: NodeJS.Timeout;

  keepTouching(): this {
    const touch = (): void => futimesSync(this.fd, new Date(), new Date());
    touch();
    this.timer = setInterval(touch, TOUCH_EVERY_MS).unref();
    return this;
  }

  override close(): void {
    clearInterval(this.timer);
    super.close();
  }
}

/** The file that a command's own worker holds locked. See `LocalWorkers`. */
export function queueFile(home: string, queue: string): string {
  return path.join(home, 'queues', `${encodeURIComponent(queue)}.json`);
}

/** The file whose lock the lasting workers of a queue share: those of `dev`, `worker` and `createWorker`. */
function workersFile(home: string, queue: string): string {
  return path.join(home, `workers-${encodeURIComponent(queue)}.lock`);
}

/** Shows that a lasting worker serves the embedded server's queue, until the lock is closed or the process dies. */
export async function announceWorker({ home, taskQueue }: Target): Promise<FileLock> {
  const lock = new WorkerLock(workersFile(home, taskQueue));
  await lock.acquire({ shared: true });
  return lock.keepTouching();
}

const devSecretsFile = (home: string): string => path.join(home, 'dev-secret-names.json');

/** Tells the commands that leave their runs to this worker which secrets it has, by name alone. */
export function announceSecrets({ home }: Target, names: string[]): Promise<void> {
  return writeFile(devSecretsFile(home), JSON.stringify(names));
}

/** Undefined if it has not said yet. */
export async function secretsOfDev({ home }: Target): Promise<string[] | undefined> {
  const text = await readFile(devSecretsFile(home), 'utf8').catch(orMissing);
  return text ? (JSON.parse(text) as string[]) : undefined;
}

function isHeld(file: string, ask: (lock: FileLock) => boolean): boolean {
  const touchedAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (Date.now() - touchedAt > TOUCHED_WITHIN_MS) return false;
  const lock = new FileLock(file);
  try {
    return ask(lock);
  } finally {
    lock.close();
  }
}

/** Whether a worker serves a task queue. The embedded server's locks tell at once, and a cluster in about a minute. */
export async function hasWorker(temporal: Client, target: Target, queue: string): Promise<boolean> {
  if (target.server) {
    return (
      isHeld(queueFile(target.home, queue), (lock) => lock.hasOwner()) ||
      isHeld(workersFile(target.home, queue), (lock) => lock.isRefused())
    );
  }
  return (await listPollers(temporal, queue, 'workflow')).length > 0;
}

/** The identities of the workers that poll a queue, the one that was last heard of first. */
export async function listPollers(
  temporal: Client,
  queue: string,
  tasks: keyof typeof TASKS,
  seenWithinS = POLLER_SEEN_WITHIN_S,
): Promise<string[]> {
  const { pollers } = await temporal.workflowService.describeTaskQueue({
    namespace: temporal.options.namespace,
    taskQueue: { name: queue },
    taskQueueType: TASKS[tasks],
  });
  return pollers
    .map(({ identity, lastAccessTime: time }) => ({
      identity: identity ?? '',
      seenAt: Number(time?.seconds) + (time?.nanos ?? 0) / 1e9,
    }))
    .filter(({ seenAt }) => Date.now() / 1000 - seenAt < seenWithinS)
    .sort((one, other) => other.seenAt - one.seenAt)
    .map(({ identity }) => identity);
}
