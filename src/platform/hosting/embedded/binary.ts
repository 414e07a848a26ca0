import { execFile } from 'node:child_process';
import { accessSync, constants, mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { FileLock } from '../../system/lock';
import { FanfoldError, messageOf } from '../../values/errors';

export interface Notifying {
  /** Takes a line that the user should see, such as why a start is slow. */
  notify?(line: string): void;
}

const INSTALL_TIMEOUT_MS = 5 * 60_000;
const CONDA_CLIENTS = ['micromamba', 'mamba', 'conda'];

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).find(isProgram);
}

function cacheFolder(): string {
  const usual = join(homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache');
  return resolve(process.env.XDG_CACHE_HOME || usual, 'fanfold');
}

/** The path of the `temporal` binary, which is installed in the user's cache folder if there is none. */
export async function findTemporal({ notify }: Notifying = {}): Promise<string> {
  const chosen = process.env.TEMPORAL_CLI_PATH;
  if (chosen) {
    if (isProgram(chosen)) return resolve(chosen);
    throw new FanfoldError(
      'EMBEDDED',
      `TEMPORAL_CLI_PATH is ${chosen}, which is not an executable file. Point it at the temporal binary, or unset it.`,
    );
  }
  const cached = join(cacheFolder(), 'temporal');
  const found = onPath('temporal') ?? (isProgram(cached) ? cached : undefined);
  if (found) return found;

  try {
    await install(cached, notify);
    return cached;
  } catch (cause) {
    const { stderr, killed } = cause as { stderr?: string; killed?: boolean };
    const reason = killed
      ? 'it took too long'
      : stderr?.trim().split('\n').slice(-5).join('\n') || messageOf(cause);
    throw new FanfoldError(
      'EMBEDDED',
      `The temporal binary is not on PATH, and could not be installed: ${reason}\n` +
        'Install the Temporal CLI (https://docs.temporal.io/cli), or set TEMPORAL_CLI_PATH to it, or TEMPORAL_ADDRESS to a cluster.',
      { cause },
    );
  }
}

/** The binary gets its name only when it is whole, so an install that was cut short is never taken for one. */
async function install(target: string, notify: Notifying['notify']): Promise<void> {
  mkdirSync(cacheFolder(), { recursive: true });
  const scratch = `${target}.partial`;
  const lock = new FileLock(`${target}.lock`);
  try {
    await lock.acquire();
    if (isProgram(target)) return;
    rmSync(scratch, { recursive: true, force: true });
    const conda = CONDA_CLIENTS.map(onPath).find(Boolean);
    notify?.(
      `Installing the Temporal CLI from ${conda ? 'conda-forge' : 'temporal.download'} as ${target}, once.`,
    );
    renameSync(await (conda ? fromConda(conda, scratch) : fromSdk(scratch)), target);
    rmSync(scratch, { recursive: true, force: true });
  } finally {
    lock.close();
  }
}

function run(program: string, args: string[]): Promise<unknown> {
  return promisify(execFile)(program, args, { timeout: INSTALL_TIMEOUT_MS, maxBuffer: Infinity });
}

async function fromConda(conda: string, prefix: string): Promise<string> {
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await run(conda, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, 'temporalio-cli']);
  return join(prefix, 'bin', 'temporal');
}

async function fromSdk(folder: string): Promise<string> {
  mkdirSync(folder);
  await run(process.execPath, [join(__dirname, 'download.js'), folder]);
  return join(folder, readdirSync(folder)[0]);
}
