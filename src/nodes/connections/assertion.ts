import { createPrivateKey, randomUUID, sign, type KeyObject } from 'node:crypto';
import { FanfoldError } from '../../platform/values/errors';
import { stringifyJson } from '../../platform/values/json';
import type { JsonObject } from '../../platform/values/value';
import type { OauthSettings } from './schema';

/** Salesforce takes none that lasts longer, and Google none above an hour. */
const LIFE_SECONDS = 180;

/** By a key's curve, or else its type: its algorithm in JOSE, and that one's hash. */
const ALGORITHMS = new Map<string | undefined, [alg: string, hash: string | null]>([
  ['rsa', ['RS256', 'sha256']],
  ['prime256v1', ['ES256', 'sha256']],
  ['secp384r1', ['ES384', 'sha384']],
  ['secp521r1', ['ES512', 'sha512']],
  ['ed25519', ['EdDSA', null]],
]);

function unusable(why: string): FanfoldError {
  return new FanfoldError('AUTH', `auth.privateKey ${why}`, { noEffect: true });
}

function readKey(pem: string): KeyObject {
  try {
    // A key that is copied out of a service account's JSON file has its line breaks escaped.
    return createPrivateKey(pem.replaceAll('\\n', '\n'));
  } catch {
    throw unusable('must be a private key in PEM, with no passphrase');
  }
}

/** The signed JWT that RFC 7523 trades for a token. */
export function signAssertion({ privateKey, keyId, claims, clientId, tokenUrl }: OauthSettings): string {
  const key = readKey(privateKey!);
  const [alg, hash = null] =
    ALGORITHMS.get(key.asymmetricKeyDetails?.namedCurve ?? key.asymmetricKeyType) ?? [];
  if (!alg) throw unusable('must be an RSA, P-256, P-384, P-521 or Ed25519 key');
  const iat = Math.floor(Date.now() / 1000);
  const parts = [
    { alg, typ: 'JWT', kid: keyId },
    { iss: clientId, aud: tokenUrl, iat, exp: iat + LIFE_SECONDS, jti: randomUUID(), ...claims },
  ];
  const signed = parts
    .map((part) => Buffer.from(stringifyJson(part as JsonObject)).toString('base64url'))
    .join('.');
  return `${signed}.${sign(hash, Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363' }).toString('base64url')}`;
}
