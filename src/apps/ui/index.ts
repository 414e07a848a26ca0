import { readFile } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import Fastify, { type FastifyInstance } from 'fastify';
import { ZodError } from 'zod';
import type { Client } from '../../sdk/client';
import { registryOf } from '../../sdk/client/validate';
import type { Plugin } from '../../nodes/plugins';
import { LIMITS } from '../../platform/values/limits';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { PipelineFiles } from './design/files';
import { designRoutes } from './design/routes';
import { guard } from './guard';
import { keepOutcomes } from './outcomes';
import { pipelineRoutes } from './runs/pipeline-routes';
import { runRoutes } from './runs/routes';

const HOST = '127.0.0.1';
const DEFAULT_PORT = 8277;
const PAGES = {
  '/': ['index.html', 'text/html'],
  '/main.js': ['main.js', 'text/javascript'],
  '/main.css': ['main.css', 'text/css'],
  '/icon.svg': ['icon.svg', 'image/svg+xml'],
};
const STATUSES: Record<string, number> = { UNAUTHORIZED: 401, FORBIDDEN: 403, NOT_FOUND: 404, CONFLICT: 409 };

export interface UiOptions {
  client: Client;
  /** The folder whose pipeline files the designer may open. */
  root: string;
  /** Only a request that has it is answered. */
  token: string;
  /** Default: 8277, or a free one if that is taken. 0 takes a free one. */
  port?: number;
  /** Modules that are loaded already, for their node types. */
  plugins?: Plugin[];
}

export interface UiServer {
  /** With the token. */
  url: string;
  /** It leaves the client open. */
  close(): Promise<void>;
}

/** Serves the web app on loopback. */
export async function serveUi({ client, root, token, port, plugins }: UiOptions): Promise<UiServer> {
  // A download or a search under way would otherwise hold the server open.
  const app = Fastify({ forceCloseConnections: true, bodyLimit: LIMITS.valueBytes });
  guard(app, token);
  app.setErrorHandler((error, _, reply) => {
    const { status, ...body } = refusalOf(error);
    return reply.status(status).type('application/json').send(body);
  });
  for (const [url, [file, type]] of Object.entries(PAGES)) {
    app.get(url, async (_, reply) =>
      reply.type(`${type}; charset=utf-8`).send(await readFile(path.join(__dirname, 'web', file))),
    );
  }
  keepOutcomes(app);
  const registry = registryOf(plugins);
  runRoutes(app, client, registry);
  pipelineRoutes(app, client);
  designRoutes(app, new PipelineFiles(root), registry);

  await listen(app, port);
  return {
    url: `http://${HOST}:${(app.server.address() as AddressInfo).port}/?token=${token}`,
    close: () => app.close(),
  };
}

async function listen(app: FastifyInstance, port: number | undefined): Promise<void> {
  try {
    await app.listen({ host: HOST, port: port ?? DEFAULT_PORT });
  } catch (cause) {
    const isTaken = (cause as NodeJS.ErrnoException).code === 'EADDRINUSE';
    if (isTaken && port === undefined) return listen(app, 0);
    const reason = isTaken ? 'it is in use. Choose another, or 0 for a free one.' : messageOf(cause);
    throw new FanfoldError('USAGE', `The web app cannot listen on port ${port}: ${reason}`, { cause });
  }
}

function refusalOf(error: unknown): { status: number; code: string; message: string } {
  if (error instanceof ZodError) {
    const fields = error.issues.map((issue) => issue.path.join('.') || 'body');
    return { status: 400, code: 'USAGE', message: `The request has no valid ${fields.join(', ')}.` };
  }
  const { code = 'INTERNAL', statusCode = 500 } = error as { code?: string; statusCode?: number };
  const status = error instanceof FanfoldError ? (STATUSES[code] ?? 400) : statusCode;
  return { status, code, message: messageOf(error) };
}
