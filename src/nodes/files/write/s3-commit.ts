import { setTimeout as sleep } from 'node:timers/promises';
import { FanfoldError } from '../../../platform/values/errors';
import type { NodeContext } from '../../define';
import { readRange } from '../content';
import { fileError } from '../errors';
import { contentTypeOf } from '../formats';
import { RECORDS } from '../paths';
import { S3Object, type ObjectVersion } from '../s3-object';
import { changedByAnother, digest, type Destination, type Notes } from './destination';
import type { Contents } from './layouts';
import { inTurn } from './lock';
import { render } from './render';
import type { Target } from './target';

const MOST_TRIES = 50;

/** An object's metadata. Each is a digest. */
type Stamp = {
  lineage: string;
  /** Of the key of the commit that wrote the object, and of the one that began it. */
  commit: string;
  first: string;
  /** Of its `Contents`, which are too long for metadata and so are a record. */
  contents: string;
};

/**
 * An object that a lineage writes. Workers may share nothing but the bucket, so there are no locks, and the records
 * lie beside the object. Each commit writes all of it, on condition that it has not changed meanwhile. The object
 * names its latest commit, so after a crash it stands in for that commit's receipt.
 */
export class S3Destination implements Destination, Notes {
  readonly notes = this;

  private constructor(
    private readonly object: S3Object,
    private readonly lineage: string,
    private readonly context: NodeContext,
  ) {}

  static async at(path: string, lineage: string, context: NodeContext): Promise<S3Destination> {
    if (path.split('/').includes(RECORDS))
      throw fileError(path, "that folder holds Fanfold's own state. Write elsewhere.");
    return new S3Destination(
      await S3Object.at(path, context),
      digest(`${lineage} ${path.slice('s3'.length)}`),
      context,
    );
  }

  note(key: string): Promise<string | undefined> {
    return this.read(`note.${digest(key)}`);
  }

  async keepNote(key: string, text: string): Promise<void> {
    await this.record(`note.${digest(key)}`).put(text);
  }

  dropNote(key: string): Promise<void> {
    return this.record(`note.${digest(key)}`).remove();
  }

  commit(target: Target): Promise<void> {
    return inTurn(`s3 ${this.lineage.slice(0, 2)}`, async () => {
      for (let tries = 1; !(await this.tryCommit(target)); tries++) {
        if (tries === MOST_TRIES) {
          throw new FanfoldError('FILE', `${target.path}: others keep writing to it first.`, {
            transient: true,
          });
        }
        await sleep(Math.random() * 50 * tries, undefined, { signal: this.context.signal });
      }
    });
  }

  /** False if another commit came first. */
  private async tryCommit(target: Target): Promise<boolean> {
    const commit = digest(this.context.idempotencyKey);
    // Asked first: the object is this lineage's before that is recorded.
    const wasBegun = (await this.record('first').look()) !== undefined;
    const found = await this.object.look();
    const stamp = found?.metadata.lineage === this.lineage ? (found.metadata as Stamp) : undefined;
    if (stamp) await this.acknowledge(stamp);
    if (await this.record(commit).look()) return true;
    if (wasBegun && !stamp) throw changedByAnother(target.path);

    const recorded = stamp && (await this.read(stamp.contents));
    if (stamp && !recorded) throw changedByAnother(target.path);
    const earlier = recorded ? { contents: JSON.parse(recorded) as Contents, content: found! } : undefined;
    const contents = target.after(earlier?.contents);
    const text = JSON.stringify(contents);
    const next = { lineage: this.lineage, commit, first: stamp?.first ?? commit, contents: digest(text) };
    await this.record(next.contents).put(text);
    try {
      if (!(await this.upload(target, render(target, contents, earlier), next, found))) return false;
    } catch (error) {
      // This upload or another has gone in meanwhile, and the next try finds out which.
      if ((await this.object.look())?.etag !== found?.etag) return false;
      throw error;
    }
    await this.acknowledge(next);
    return true;
  }

  private async upload(
    { path, bytes }: Target,
    content: AsyncIterable<string | Uint8Array>,
    Metadata: Stamp,
    replaced: ObjectVersion | undefined,
  ): Promise<boolean> {
    return this.object.upload(content, {
      ContentType: bytes?.contentType || (await contentTypeOf(path)),
      Metadata,
      ...(replaced ? { IfMatch: replaced.etag } : { IfNoneMatch: '*' }),
    });
  }

  /** Leaves the receipt of the commit that wrote the object. */
  private async acknowledge({ commit, first }: Stamp): Promise<void> {
    if (commit === first) {
      // An object that is replaced by the same bytes keeps its ETag, so two commits may both take it for another run's.
      await this.record('first').put(first, { IfNoneMatch: '*' });
      if (((await this.read('first')) ?? first) !== first) throw changedByAnother(this.object.path);
    }
    await this.record(commit).put('');
  }

  private record(name: string): S3Object {
    return this.object.beside(`${RECORDS}/${this.lineage}.${name}`);
  }

  private async read(name: string): Promise<string | undefined> {
    const found = await this.record(name).look();
    return found && (await readRange(found)).toString();
  }
}
