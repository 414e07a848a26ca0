import path from 'node:path';
import type { FastifyInstance } from 'fastify';
import { stringify } from 'yaml';
import { z } from 'zod';
import type { Registry } from '../../../nodes/registry';
import type { Conflict, Design } from '../api';
import { shelfSchema } from './comments';
import { applyEdit, editSchema, type Edited } from './edits';
import type { PipelineFiles } from './files';
import { compareTexts } from './merge';
import { catalogOf, designOf } from './view';

const ofFile = z.object({ path: z.string().min(1) });
const save = ofFile.extend({ text: z.string(), version: z.string().optional() });
const conflict = ofFile.extend({ text: z.string(), base: z.string() });
const design = z.object({
  text: z.string(),
  edits: z.array(editSchema).default([]),
  shelf: shelfSchema.default([]),
});

/** The page holds the text that is being edited, so the server remembers nothing between two requests. */
export function designRoutes(app: FastifyInstance, files: PipelineFiles, registry: Registry): void {
  app.get('/api/files', () => files.list());

  app.post('/api/files', ({ body }) => {
    const file = ofFile.parse(body).path;
    const { name, ext } = path.parse(file);
    const empty = { name, nodes: [] };
    return files.save(file, /json/i.test(ext) ? `${JSON.stringify(empty, null, 2)}\n` : stringify(empty));
  });

  app.get('/api/file', ({ query }) => files.read(ofFile.parse(query).path));

  app.post('/api/file', ({ body }) => {
    const { path: file, text, version } = save.parse(body);
    return files.save(file, text, version);
  });

  app.post('/api/file/conflict', async ({ body }): Promise<Conflict> => {
    const { path: file, text, base } = conflict.parse(body);
    const disk = await files.read(file);
    return { disk, ...compareTexts(text, base, disk.text) };
  });

  app.get('/api/catalog', () => catalogOf(registry));

  app.post('/api/design', ({ body }): Design & Edited => {
    const { edits, ...start } = design.parse(body);
    const edited = edits.reduce<Edited>(
      ({ text, shelf }, edit) => applyEdit(text, edit, registry, shelf),
      start,
    );
    return { ...edited, ...designOf(edited.text, registry) };
  });
}
