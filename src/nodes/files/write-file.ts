import { z } from 'zod';
import { MARKER, materialize } from '../../values/collection';
import { defineNode, type Batch, type NodeContext } from '../define';
import { anyValue } from '../fields';
import { explain, fileError } from './errors';
import { formatOf } from './formats';
import { resolveInRoot } from './paths';
import { commitFile, type Target } from './write/commit';
import { FORMATS, addColumns, type Format } from './write/layouts';
import { Ledger } from './write/ledger';
import { Spool } from './write/spool';

/** Enough to overlap the waits for the disk, and a bound on open descriptors. */
const FILES_AT_ONCE = 8;

const config = z.strictObject({
  path: z.string().min(1).describe("The file, inside the worker's root. In a loop it may depend on the item"),
  value: anyValue.describe('One row. Outside a batch, an array is taken as the rows'),
  format: z.enum(FORMATS).optional().describe('By default, what the extension says'),
});
type Config = z.output<typeof config>;

export const writeFileNode = defineNode({
  type: 'writeFile',
  description:
    'Writes rows to a CSV, JSON or JSON Lines file. In a loop, the file appears when the batch commits.',
  config,
  result: '`{path, count}`, or `{paths, count}` if the rows went to several files',
  example: { path: 'out/customers.csv', value: { id: 1, name: 'Ana' } },
  fields: { value: 'paged' },
  callsOut: true,

  batch: {
    row: 'value',
    async commit(batch, context) {
      const ledger = await Ledger.open(context.environment.root, batch.lineage);
      const spool = new Spool(ledger.folder);
      try {
        const targets = await sortByFile(batch, context, ledger, spool);
        const earlier = batch.note && (await ledger.note(context.idempotencyKey));
        if (earlier) batch.note!.found(earlier);
        else await commitAll(targets, (target) => commitFile(target, ledger, context));
        if (batch.note && !earlier) await ledger.keepNote(context.idempotencyKey, batch.note.text);
        const paths = targets.map(({ path }) => path);
        const count = targets.reduce((sum, target) => sum + target.count, 0);
        return { ...(paths.length === 1 ? { path: paths[0] } : { paths }), count };
      } finally {
        await spool.close();
      }
    },
  },
});

/** Reads the whole batch before any file is touched, so that one bad path changes nothing. */
async function sortByFile(
  batch: Batch<Config>,
  { environment, signal }: NodeContext,
  ledger: Ledger,
  spool: Spool,
): Promise<Target[]> {
  const byPath = new Map<string, Target>();
  const byFile = new Map<string, Target>();

  const find = async (path: string, format: Format = formatOf(path, FORMATS)): Promise<Target> => {
    const file = await resolveInRoot(environment.root, path);
    if (ledger.reserves(file))
      throw fileError(path, "that folder holds Fanfold's own state. Write elsewhere.");
    const target = byFile.get(file) ?? {
      path,
      file,
      format,
      count: 0,
      columns: new Set(),
      rows: spool.lane(),
    };
    if (target.format !== format) {
      throw fileError(
        path,
        `it is written both as ${target.format} and as ${format}. Keep to one \`format\`.`,
      );
    }
    byPath.set(path, target);
    byFile.set(file, target);
    return target;
  };

  for await (const page of batch.pages()) {
    for (const { path, format, value } of page) {
      const known = byPath.get(path);
      const target = known && (!format || format === known.format) ? known : await find(path, format);
      const json = JSON.stringify(value);
      spool.add(target.rows, json.includes(MARKER) ? JSON.stringify(await materialize(value)) : json);
      target.count++;
      if (target.format === 'csv') addColumns(target.columns, value);
      if (spool.isFull) await spool.spill();
    }
    signal.throwIfAborted();
  }

  if (!byFile.size && batch.shared.path !== undefined) {
    const shared = config.omit({ value: true }).strip().safeParse(batch.shared);
    if (!shared.success) throw fileError(JSON.stringify(batch.shared.path), z.prettifyError(shared.error));
    await find(shared.data.path, shared.data.format);
  }
  return [...byFile.values()];
}

/** After a failure no further file is begun, and those under way are waited for. */
async function commitAll(targets: Target[], commit: (target: Target) => Promise<void>): Promise<void> {
  const waiting = targets.values();
  const errors: unknown[] = [];
  const work = async (): Promise<void> => {
    for (const target of waiting) {
      if (errors.length) return;
      await commit(target).catch((error: unknown) => errors.push(explain(target.path, error)));
    }
  };
  await Promise.all(Array.from({ length: FILES_AT_ONCE }, work));
  if (errors.length) throw errors[0];
}
