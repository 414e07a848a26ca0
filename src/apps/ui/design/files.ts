import { createHash, randomUUID } from 'node:crypto';
import fs from 'node:fs/promises';
import path from 'node:path';
import { isMap, isSeq, parseDocument } from 'yaml';
import { explain, fileError } from '../../../nodes/files/errors';
import { resolveInRoot } from '../../../nodes/files/paths';
import { FanfoldError } from '../../../platform/values/errors';
import { LIMITS } from '../../../platform/values/limits';
import type { PipelineFile, PipelineListing } from '../api';

const EXTENSION = /\.(ya?ml|json)$/i;
const BYTE_ORDER_MARK = '\uFEFF';
const TOO_LARGE = `a pipeline may have ${LIMITS.pipelineBytes / 2 ** 20} MiB at most.`;
/** The root may be a home folder. The search goes level by level, and gives up after this many folders. */
const MOST_FOLDERS = 2000;

function isOffLimits(name: string): boolean {
  return name.startsWith('.') || name === 'node_modules';
}

/** The name in a text that has the outline of a pipeline. It may have faults, since mending them is the designer's job. */
function pipelineName(text: string): string | undefined {
  if (!text.includes('nodes')) return undefined;
  const { contents, errors } = parseDocument(text, { uniqueKeys: false });
  // One open quote can swallow the whole outline.
  if (errors.length && ['name', 'nodes', 'type'].every((key) => new RegExp(`\\b${key}["']?:`).test(text)))
    return /\bname["']?:\s*["']?([^"',\n]*)/.exec(text)![1];
  if (!isMap(contents)) return undefined;
  const nodes = contents.get('nodes');
  if (!isSeq(nodes)) return undefined;
  const isPipeline = nodes.items.length
    ? nodes.items.some((node) => isMap(node) && node.has('type'))
    : contents.has('name');
  return isPipeline ? String(contents.get('name') ?? '') : undefined;
}

function versionOf(saved: string): string {
  return createHash('sha256').update(saved).digest('hex');
}

/** The pipeline files under a root, and no other file. Texts come and go with plain line ends and no byte-order mark. */
export class PipelineFiles {
  /** Saves take turns, so that two tabs cannot both find the file unchanged. */
  private saving: Promise<unknown> = Promise.resolve();

  constructor(private readonly root: string) {}

  async list(): Promise<PipelineListing> {
    const files: PipelineListing['files'] = [];
    const folders = ['.'];
    for (const folder of folders) {
      const entries = await fs
        .readdir(path.join(this.root, folder), { withFileTypes: true })
        .catch((error) => {
          if (folder === '.') throw explain(this.root, error);
          return [];
        });
      for (const entry of entries.filter(({ name }) => !isOffLimits(name))) {
        const file = path.posix.join(folder, entry.name);
        if (entry.isDirectory() && folders.length < MOST_FOLDERS) folders.push(file);
        const found = EXTENSION.test(file) && (await this.open(file).catch(() => undefined));
        if (found) files.push({ path: file, name: found.name });
      }
    }
    return { root: this.root, files: files.sort((a, b) => a.path.localeCompare(b.path)) };
  }

  async read(file: string): Promise<PipelineFile> {
    const { saved } = await this.open(file);
    return { text: saved.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n'), version: versionOf(saved) };
  }

  /** Replaces the version that was read or, with no version, makes a new file. */
  save(file: string, text: string, version?: string): Promise<PipelineFile> {
    const done = this.saving.then(() => this.write(file, text, version));
    this.saving = done.catch(() => {});
    return done;
  }

  private async write(file: string, text: string, version?: string): Promise<PipelineFile> {
    const real = await this.resolve(file);
    const old = version === undefined ? undefined : await this.open(file);
    if (old && versionOf(old.saved) !== version) {
      throw new FanfoldError(
        'CONFLICT',
        `${file} has changed on disk since it was opened, so it was not saved.`,
      );
    }
    const mark = old?.saved.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK : '';
    const saved = mark + (old?.saved.includes('\r\n') ? text.replace(/\r?\n/g, '\r\n') : text);
    if (Buffer.byteLength(saved) > LIMITS.pipelineBytes) throw fileError(file, TOO_LARGE);
    if (pipelineName(text) === undefined) {
      throw fileError(
        file,
        'not saved, since the text is no pipeline: it needs a "name" and a list of "nodes".',
      );
    }

    const temporary = path.join(path.dirname(real), `.${randomUUID()}.tmp`);
    try {
      await fs.mkdir(path.dirname(real), { recursive: true });
      await fs.writeFile(temporary, saved, { flush: true });
      if (old) {
        // A rename would replace a read-only file too.
        await fs.access(real, fs.constants.W_OK);
        await fs.chmod(temporary, old.mode);
      }
      // Unlike a rename, a link never takes the place of a file that exists.
      await (old ? fs.rename(temporary, real) : fs.link(temporary, real));
    } catch (error) {
      const { code, syscall } = error as NodeJS.ErrnoException;
      const exists = code === 'EEXIST' && syscall === 'link';
      throw exists ? new FanfoldError('CONFLICT', `${file} exists already.`) : explain(file, error);
    } finally {
      await fs.unlink(temporary).catch(() => {});
    }
    return { text, version: versionOf(saved) };
  }

  private async resolve(file: string): Promise<string> {
    const real = await resolveInRoot(this.root, file);
    if (!EXTENSION.test(real)) throw fileError(file, "a pipeline file's name ends in .yaml, .yml or .json.");
    const way = path.relative(await fs.realpath(this.root), real);
    if (way.split(path.sep).some(isOffLimits)) {
      throw fileError(file, 'the designer stays out of hidden files, hidden folders and node_modules.');
    }
    return real;
  }

  private async open(file: string): Promise<{ saved: string; name: string; mode: number }> {
    const real = await this.resolve(file);
    try {
      const stats = await fs.stat(real);
      if (!stats.isFile()) throw fileError(file, 'it is not a file.');
      if (stats.size > LIMITS.pipelineBytes) throw fileError(file, TOO_LARGE);
      const saved = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(
        await fs.readFile(real),
      );
      const name = pipelineName(saved);
      if (name === undefined) throw fileError(file, 'it is not a pipeline.');
      return { saved, name, mode: stats.mode };
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code === 'ENOENT') throw new FanfoldError('NOT_FOUND', `There is no ${file} in ${this.root}.`);
      if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') throw fileError(file, 'it is not UTF-8 text.');
      throw explain(file, error);
    }
  }
}
