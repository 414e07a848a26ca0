import { lstat, mkdir, rename, unlink, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { orMissing, syncFolder } from '../../../platform/system/files';
import type { NodeContext } from '../../define';
import { localContent, type Content } from '../content';
import { fileError } from '../errors';
import { contentTypeOf } from '../formats';
import { RECORDS, isS3, resolveInRoot } from '../paths';
import type { ObjectVersion, S3Object } from '../s3-object';
import { replace } from '../write/commit';
import type { Notes } from '../write/destination';
import { Ledger } from '../write/ledger';

/** Where a file is or will be, in the root or in a bucket. */
export interface Place {
  /** As the user wrote it. */
  readonly path: string;
  /** The same for all paths that lead to it, on any worker. */
  readonly id: string;
  look(): Promise<Content | undefined>;
  /** Removes the file that was last looked at. */
  remove(): Promise<void>;
  /** Moves a file here. False if there is one already. */
  take(from: Place): Promise<boolean>;
  /** Notes that are kept near it, apart for each owner. */
  notes(owner: string): Promise<Notes>;
}

/** The places of one commit. */
export class Places {
  private readonly ledgers = new Map<string, Promise<Ledger>>();

  constructor(readonly context: NodeContext) {}

  /** Of the notes on moves that have begun. They belong to no one run. */
  get owner(): string {
    return `the moves of ${this.context.pipeline}`;
  }

  async at(path: string): Promise<Place> {
    const { context } = this;
    const refuseRecords = (place: string): void => {
      if (place.split(/[\\/]/).includes(RECORDS))
        throw fileError(path, "that folder holds Fanfold's own state.");
    };
    refuseRecords(path);
    if (isS3(path))
      return new InBucket(path, await (await import('../s3-object.js')).S3Object.at(path, context), context);
    const { root } = context.environment;
    const real = await resolveInRoot(root, path);
    const entry = join(await resolveInRoot(root, dirname(path)), basename(path));
    const realRoot = await resolveInRoot(root, '.');
    for (const each of [real, entry]) refuseRecords(relative(realRoot, each));
    return new InRoot(path, relative(realRoot, entry), entry, this);
  }

  ledger(owner: string): Promise<Ledger> {
    if (!this.ledgers.has(owner)) this.ledgers.set(owner, Ledger.open(this.context.environment.root, owner));
    return this.ledgers.get(owner)!;
  }
}

async function contentOf(place: Place): Promise<Content> {
  const content = await place.look();
  if (!content) throw fileError(place.path, 'no such file to move.');
  return content;
}

class InRoot implements Place {
  constructor(
    readonly path: string,
    readonly id: string,
    /** Its real folder, and its own name, which may be that of a link. */
    private readonly entry: string,
    private readonly places: Places,
  ) {}

  async look(): Promise<Content | undefined> {
    if ((await lstat(this.entry).catch(orMissing))?.isDirectory())
      throw fileError(
        this.path,
        'it is a folder. Only files are moved, and a `to` that is a folder ends in "/".',
      );
    return localContent(this.path, this.entry, this.places.context.signal).catch(orMissing);
  }

  remove(): Promise<void> {
    return unlink(this.entry);
  }

  async take(from: Place): Promise<boolean> {
    const { entry } = this;
    const { signal } = this.places.context;
    const ledger = await this.notes(this.places.owner);
    return ledger.lock(entry, signal, async () => {
      if (await lstat(entry).catch(orMissing)) return false;
      if (from instanceof InRoot && (await this.renameFrom(from))) return true;
      const content = await contentOf(from);
      await replace(entry, join(dirname(entry), `.fanfold-${ledger.idOf(entry)}.tmp`), async (draft) => {
        await writeFile(draft, content.chunks(), { signal });
        await draft.sync();
      });
      await from.remove();
      return true;
    });
  }

  notes(owner: string): Promise<Ledger> {
    return this.places.ledger(owner);
  }

  /** False if it must be copied: it is on another file system, or is a link, which might lead elsewhere from here. */
  private async renameFrom({ entry: source }: InRoot): Promise<boolean> {
    if ((await lstat(source)).isSymbolicLink()) return false;
    await mkdir(dirname(this.entry), { recursive: true });
    try {
      await rename(source, this.entry);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EXDEV') return false;
      throw error;
    }
    await syncFolder(dirname(this.entry));
    return true;
  }
}

class InBucket implements Place {
  readonly id: string;
  private seen?: ObjectVersion;

  constructor(
    readonly path: string,
    private readonly object: S3Object,
    private readonly context: NodeContext,
  ) {
    this.id = path.replace(/^S/, 's');
  }

  async look(): Promise<Content | undefined> {
    return (this.seen = await this.object.look());
  }

  remove(): Promise<void> {
    return this.object.remove(this.seen?.etag);
  }

  async take(from: Place): Promise<boolean> {
    const content = await contentOf(from);
    const ContentType = content.contentType ?? (await contentTypeOf(this.path));
    const Metadata = (content as Partial<ObjectVersion>).metadata as Record<string, string> | undefined;
    if (!(await this.object.upload(content.chunks(), { ContentType, Metadata, IfNoneMatch: '*' })))
      return false;
    await from.remove();
    return true;
  }

  async notes(owner: string): Promise<Notes> {
    return (await import('../write/s3-commit.js')).S3Destination.at(this.path, owner, this.context);
  }
}
