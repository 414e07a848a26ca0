// A real authorization server, and an API that takes its tokens. It prints its address and a refresh token.
// A refresh token is good once, and to use one again revokes the whole grant.
import { createPublicKey } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { jwtVerify } from 'jose';
import Provider from 'oidc-provider';

const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer';

const [clientSecret, seconds, publicKey] = process.argv.slice(2);
const server = createServer();
await once(server.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(url, {
  clients: [
    {
      client_id: 'etl',
      client_secret: clientSecret,
      grant_types: ['client_credentials', 'authorization_code', 'refresh_token'],
      redirect_uris: [url],
    },
    {
      client_id: 'public',
      token_endpoint_auth_method: 'none',
      grant_types: ['authorization_code', 'refresh_token', JWT_BEARER],
      redirect_uris: [url],
    },
  ],
  features: { clientCredentials: { enabled: true }, devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  rotateRefreshToken: true,
  ttl: {
    AccessToken: Number(seconds),
    ClientCredentials: Number(seconds),
    RefreshToken: 3600,
    Grant: 3600,
    IdToken: 60,
  },
});

// The provider leaves this grant to its host.
provider.registerGrantType(
  JWT_BEARER,
  async (context) => {
    const { client, params } = context.oidc;
    const expected = {
      audience: `${url}/token`,
      issuer: client.clientId,
      subject: params.audience ?? 'nobody',
      maxTokenAge: 60,
    };
    await jwtVerify(params.assertion, createPublicKey(publicKey), expected);
    context.body = { access_token: await new provider.ClientCredentials({ client }).save() };
  },
  ['assertion', 'audience'],
);

const scope = 'openid offline_access';
const grant = new provider.Grant({ accountId: 'ana', clientId: 'etl' });
grant.addOIDCScope(scope);
const client = await provider.Client.find('etl');
const issued = { accountId: 'ana', client, grantId: await grant.save(), scope, gty: 'authorization_code' };
const refreshToken = await new provider.RefreshToken(issued).save();

const seen = { tokens: [refreshToken], grants: 0, refusals: [], workers: [], hung: 0 };
provider.on('grant.success', ({ body }) => {
  seen.grants++;
  seen.tokens.push(...[body.access_token, body.refresh_token].filter(Boolean));
});
provider.on('grant.error', (_, error) => seen.refusals.push(error.message));

const handle = provider.callback();
let hangs = false;
server.on('request', async (request, response) => {
  const answer = (body, status = 200) =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  if (request.url === '/seen') return answer(seen);
  if (request.url === '/hang') return answer((hangs = true));
  if (request.url === '/token' && hangs) return void (seen.hung++, (hangs = false));
  if (request.url !== '/customers') return handle(request, response);

  const { authorization, 'x-worker': worker } = request.headers;
  const value = authorization.replace('Bearer ', '');
  const token = (await provider.AccessToken.find(value)) ?? (await provider.ClientCredentials.find(value));
  if (!seen.workers.includes(worker)) seen.workers.push(worker);
  answer({ sent: authorization }, token ? 200 : 401);
});
console.log(`ready ${JSON.stringify({ url, refreshToken })}`);
process.stdin.on('end', () => process.exit()).resume();
