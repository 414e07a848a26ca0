import { z } from 'zod';
import { Bytes } from '../../platform/values/bytes';
import { materialize } from '../../platform/values/collection';
import { defineNode, type Batch, type NodeContext } from '../define';
import { anyValue } from '../fields';
import { explain, fileError, quote } from './errors';
import { columnNames } from './fields';
import { formatOf, whyNoFormat } from './formats';
import { forEachFile } from './several';
import { FORMATS, type Format } from './write/layouts';
import { Outputs, type Output } from './write/outputs';
import { isTemplate } from '../../language/expressions/template';

const ALIASES: Record<string, Format> = { ndjson: 'jsonl' };

const config = z.strictObject({
  path: z
    .string()
    .min(1)
    .describe(
      "The file, inside the worker's root, or `s3://bucket/key`. In a loop it may depend on the item. A name that ends in `.gz` is packed",
    ),
  value: anyValue.describe('One row, or bytes. Outside a batch, an array is taken as the rows'),
  format: z
    .enum(FORMATS)
    .optional()
    .describe('By default `binary` for bytes, and otherwise what the extension says'),
  columns: columnNames.optional().describe('Which columns to write, in which order. By default, all'),
  escapeFormulas: z
    .boolean()
    .optional()
    .describe(
      "With `false`, CSV text that looks like a formula gets no leading `'`. For files that a program reads",
    ),
});
type Config = z.output<typeof config>;

export const writeFileNode = defineNode({
  type: 'writeFile',
  description:
    'Writes rows to a CSV, JSON, JSON Lines or xlsx file, or bytes to any file. In a loop, the file appears when the batch commits.',
  config,
  result: '`{path, count}`, or `{paths, count}` if the rows went to several files',
  example: { path: 'out/customers.csv', value: { id: 1, name: 'Ana' } },
  fields: { value: 'paged' },
  passesOn: ({ format }) => (format === 'binary' ? 'value' : undefined),
  // Only a template can give bytes, which need no extension.
  literals: {
    path: (path, { format, value }) =>
      format !== undefined || isTemplate(value) ? undefined : whyNoFormat(path, FORMATS, ALIASES),
  },
  callsOut: true,

  batch: {
    row: 'value',
    replaces: 'path',
    async commit(batch, context) {
      const outputs = new Outputs(batch.lineage, context);
      try {
        await sortByFile(batch, outputs, context.signal);
        for (const { target } of outputs.all) target.checkColumns();
        await commitOnce(outputs.all, batch.note, context);
      } finally {
        await outputs.spool.close();
      }
      const targets = outputs.all.map(({ target }) => target);
      for (const { path, unusedColumns: unused } of targets) {
        if (unused.length)
          context.warn(`${path}: \`columns\` names ${unused.map(quote).join(', ')}, which no row has.`);
      }
      const paths = targets.map(({ path }) => path);
      const count = targets.reduce((sum, target) => sum + target.count, 0);
      return { ...(paths.length === 1 ? { path: paths[0] } : { paths }), count };
    },
  },
});

/** Reads the whole batch before any file is touched, so that one bad path changes nothing. */
async function sortByFile(batch: Batch<Config>, outputs: Outputs, signal: AbortSignal): Promise<void> {
  for await (const page of batch.pages()) {
    for (const { path, format: given, value, columns, escapeFormulas = true } of page) {
      const known = outputs.known(path);
      const format =
        given ?? known?.format ?? (value instanceof Bytes ? 'binary' : formatOf(path, FORMATS, ALIASES));
      const target = known ?? (await outputs.open(path, format, escapeFormulas));
      target.checkAlike(format, escapeFormulas);
      const row = materialize(value);
      target.add(row instanceof Promise ? await row : row, columns?.map(String));
      if (outputs.spool.isFull) await outputs.spool.spill();
    }
    signal.throwIfAborted();
  }
  if (outputs.all.length || batch.shared.path === undefined) return;

  const shared = config.omit({ value: true }).strip().safeParse(batch.shared);
  if (!shared.success) throw fileError(JSON.stringify(batch.shared.path), z.prettifyError(shared.error));
  const {
    path,
    format = formatOf(path, FORMATS, ALIASES),
    columns = [],
    escapeFormulas = true,
  } = shared.data;
  // An empty table is a result, but an empty image is not.
  if (format !== 'binary') (await outputs.open(path, format, escapeFormulas)).addColumns(columns.map(String));
}

async function commitOnce(
  outputs: Output[],
  note: Batch<Config>['note'],
  { idempotencyKey: key }: NodeContext,
): Promise<void> {
  if (!note) return commitAll(outputs);
  const places = new Set(outputs.map(({ destination }) => destination.notes));
  for (const notes of places) {
    const earlier = await notes.note(key);
    if (earlier) return note.found(earlier);
  }
  await commitAll(outputs);
  for (const notes of places) await notes.keepNote(key, note.text);
}

function commitAll(outputs: Output[]): Promise<void> {
  return forEachFile(outputs, ({ target, destination }) =>
    destination.commit(target).catch((error: unknown) => {
      throw explain(target.path, error);
    }),
  );
}
