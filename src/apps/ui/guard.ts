import { createHash, timingSafeEqual } from 'node:crypto';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { FanfoldError } from '../../platform/values/errors';
import { parseJson } from '../../platform/values/json';

/** With any port, so that the app works through a tunnel. */
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-store',
};

/** They are the same for everyone. */
const PUBLIC_FILES = /^\/\w+\.(js|css|svg)$/;

/**
 * Keeps the app from the machine's other users, and from the other sites that a user's browser has open. The token
 * is in each address and not in a cookie, which a browser would also send to any other port on loopback.
 */
export function guard(app: FastifyInstance, token: string): void {
  app.addHook('onRequest', async (request, reply) => {
    reply.headers(HEADERS);
    const reason = whyRefused(request);
    if (reason) throw new FanfoldError('FORBIDDEN', reason);
    const { token: given } = request.query as { token?: unknown };
    if (PUBLIC_FILES.test(request.routeOptions.url ?? '') || timingSafeEqual(digest(given), digest(token)))
      return;
    throw new FanfoldError(
      'UNAUTHORIZED',
      'The web app needs its token. Open the whole address that "fanfold dev" or "fanfold ui" printed.',
    );
  });

  // A form on another site can post text, but not JSON.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', { parseAs: 'string' }, async (_: unknown, body: string) => {
    try {
      return parseJson(body);
    } catch (cause) {
      throw new FanfoldError('USAGE', 'The request is not JSON.', { cause });
    }
  });
}

function digest(text: unknown): Buffer {
  return createHash('sha256').update(String(text)).digest();
}

function whyRefused({ headers, routeOptions }: FastifyRequest): string | undefined {
  const { host = '', origin, 'sec-fetch-site': site = 'none' } = headers;
  if (!LOOPBACK_HOST.test(host)) return 'The web app answers only as localhost or 127.0.0.1.';
  // A browser sends no Origin with a GET for an image or a script. A link to the page itself is harmless.
  const isForeignGet = site !== 'none' && site !== 'same-origin' && routeOptions.url !== '/';
  if (isForeignGet || (origin !== undefined && origin !== `http://${host}`)) {
    return 'The web app answers only its own pages.';
  }
}
