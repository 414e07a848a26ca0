import { posix } from 'node:path';
import { z } from 'zod';
import { parseDuration } from '../../platform/values/duration';
import { compareCodePoints } from '../../platform/values/value';
import { defineNode } from '../define';
import { duration } from '../fields';
import { explain } from './errors';

export const listFilesNode = defineNode({
  type: 'listFiles',
  description: 'Lists the files that match a pattern, in the root or in a bucket.',
  config: z.strictObject({
    path: z
      .string()
      .min(1)
      .describe('A pattern such as `inbox/*.csv` or `s3://bucket/in/**/*.{csv,gz}`, or a folder'),
    settledFor: duration
      .optional()
      .describe('Leaves out files that changed more recently, and so may still be being written'),
  }),
  result: '`[{path, name, bytes, modifiedAt}]`, sorted by path',
  example: { path: '*.csv' },
  callsOut: true,
  readsOnly: true,

  async run({ path: pattern, settledFor }, context) {
    const { filesMatching } = await import('./folders/find.js');
    const latest = settledFor === undefined ? Infinity : Date.now() - parseDuration(settledFor)!;
    const found = await filesMatching(pattern, context).catch((error: unknown) => {
      throw explain(pattern, error);
    });
    const files = found
      .filter(({ modifiedAt }) => modifiedAt.getTime() <= latest)
      .sort((a, b) => compareCodePoints(a.path, b.path))
      .map(({ path, bytes, modifiedAt }) => ({
        path,
        name: posix.basename(path),
        bytes,
        modifiedAt: modifiedAt.toISOString(),
      }));
    return context.collect([files]);
  },
});
