import path from 'node:path';
import type { FastifyInstance } from 'fastify';
import { stringify } from 'yaml';
import { z } from 'zod';
import type { Registry } from '../../nodes/registry';
import { describeNodeTypes } from '../../pipeline';
import { documentSchema, nodeSchema } from '../../pipeline/schema';
import { jsonSchemaOf } from '../../pipeline/shape';
import type { Catalog, Design } from '../api';
import { applyEdit, editSchema } from './edits';
import type { PipelineFiles } from './files';
import { designOf } from './view';

const ofFile = z.object({ path: z.string().min(1) });
const save = ofFile.extend({ text: z.string(), version: z.string() });
const design = z.object({ text: z.string(), edits: z.array(editSchema).default([]) });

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

  app.get('/api/catalog', (): Catalog => ({
    types: describeNodeTypes(registry),
    node: jsonSchemaOf(nodeSchema),
    document: jsonSchemaOf(documentSchema),
  }));

  app.post('/api/design', ({ body }): Design => {
    const { text, edits } = design.parse(body);
    let edited: { text: string; added?: string } = { text };
    for (const edit of edits) edited = applyEdit(edited.text, edit, registry);
    return { ...designOf(edited.text, registry), added: edited.added };
  });
}
