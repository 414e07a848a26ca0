import { z } from 'zod';
import { defineNode } from '../define';

export const moveFileNode = defineNode({
  type: 'moveFile',
  description:
    "Moves a file, and never replaces one. In a loop, it moves when the batch commits, after the batch's rows and files.",
  config: z.strictObject({
    from: z.string().min(1).describe("The file, inside the worker's root, or `s3://bucket/key`"),
    to: z.string().min(1).describe('Its new path, or with a `/` at the end its new folder. Folders are made'),
  }),
  result: '`{path, count}` with the new path, or `{paths, count}` for several files or none',
  example: { from: 'inbox/orders.csv', to: 'done/' },
  callsOut: true,

  batch: {
    row: 'from',
    cumulative: true,
    goesLast: true,
    async commit(batch, context) {
      const { moveAll } = await import('./folders/move.js');
      const paths = await moveAll(batch, context);
      return {
        ...(paths.length === 1 ? { path: paths[0] } : { paths: await context.collect([paths]) }),
        count: paths.length,
      };
    },
  },
});
