import { randomBytes, randomUUID } from 'node:crypto';
import fs from 'node:fs/promises';
import path from 'node:path';
import { orMissing } from '../system/files';
import { FanfoldError, messageOf } from '../values/errors';

/** What tells the owner of a home from the machine's other users. */
export interface Owner {
  token: string;
  /** When the home first had a token. The runs and schedules from before then can show no proof. */
  since: number;
}

export function homeOf(given?: string): string {
  return path.resolve(given ?? (process.env.FANFOLD_HOME || '.fanfold'));
}

/** Makes the home if need be, and keeps it from other users and from Git. */
export async function openHome(home: string): Promise<Owner> {
  try {
    await fs.mkdir(home, { recursive: true });
    await fs.chmod(home, 0o700);
    await writeOnce(path.join(home, '.gitignore'), '*');
    return {
      since: Date.parse(await writeOnce(path.join(home, 'token.since'), new Date().toISOString())),
      token: await writeOnce(path.join(home, 'token'), randomBytes(24).toString('hex')),
    };
  } catch (cause) {
    throw new FanfoldError(
      'EMBEDDED',
      `${home} cannot be Fanfold's home: ${messageOf(cause)}. Set FANFOLD_HOME to a folder of your own.`,
      { cause },
    );
  }
}

/** The line in a file, which is `line` if there was no file. Processes that race all get the same. */
export async function writeOnce(file: string, line: string): Promise<string> {
  const present = await fs.readFile(file, 'utf8').catch(orMissing);
  if (present !== undefined) return present.trim();
  const draft = `${file}.${randomUUID()}.tmp`;
  await fs.writeFile(draft, `${line}\n`, { mode: 0o600, flush: true });
  await fs
    .link(draft, file)
    .catch((error: NodeJS.ErrnoException) => (error.code === 'EEXIST' ? undefined : Promise.reject(error)))
    .finally(() => fs.rm(draft));
  return writeOnce(file, line);
}
