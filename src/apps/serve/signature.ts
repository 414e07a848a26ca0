import { createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { Webhook, WebhookVerificationError } from 'standardwebhooks';
import type { WebhookTrigger } from '../../language/pipeline/triggers';

/** Says why a request is not the sender's, or nothing if it is. */
export type Verifier = (body: Buffer, headers: IncomingHttpHeaders) => string | undefined;

const HEX = /^[\da-f]{64}$/i;
const BASE64 = /^[\w+/-]{43}=?$/;

/** Throws if the secret cannot be one of this kind. */
export function verifierFor({ header }: NonNullable<WebhookTrigger['verify']>, secret: string): Verifier {
  return header === undefined
    ? standardVerifier(new Webhook(secret))
    : hmacVerifier(header.toLowerCase(), secret);
}

function hmacVerifier(header: string, secret: string): Verifier {
  return (body, headers) => {
    const signature = String(headers[header] ?? '').replace(/^sha256=/i, '');
    const encoding = HEX.test(signature) ? 'hex' : BASE64.test(signature) && 'base64';
    if (!encoding) return `The header ${header} must hold an HMAC-SHA256 of the body, in hex or base64.`;
    const expected = createHmac('sha256', secret).update(body).digest();
    return timingSafeEqual(Buffer.from(signature, encoding), expected)
      ? undefined
      : 'The signature is wrong.';
  };
}

function standardVerifier(webhook: Webhook): Verifier {
  return (body, headers) => {
    try {
      webhook.verify(body, headers as Record<string, string>, { jsonParse: false });
    } catch (error) {
      if (error instanceof WebhookVerificationError) return `${error.message}.`;
      throw error;
    }
  };
}
