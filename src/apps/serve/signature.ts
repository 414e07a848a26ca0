import { createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { Webhook, WebhookVerificationError } from 'standardwebhooks';
import type { WebhookTrigger } from '../../language/pipeline/triggers';

/** Says why a request is not the sender's, or nothing if it is. */
export type Verifier = (body: Buffer, headers: IncomingHttpHeaders) => string | undefined;

const HEX = /^[\da-f]{64}$/i;
const BASE64 = /^[\w+/-]{43}=?$/;

/** How far a signed time may be from ours. All three schemes advise this. */
const TOLERANCE_SECONDS = 300;
const WRONG = 'The signature is wrong.';

/** A signature over a time and the body. Any one of `signatures` will do, as there are two while a secret is replaced. */
interface Stamp {
  time: string;
  /** What is signed ahead of the body. */
  prefix: string;
  signatures: string[];
}

/** The values of one name in a header such as `t=1,v1=a,v1=b`. */
function valuesIn(header: unknown, name: string): string[] {
  const parts = String(header)
    .split(',')
    .map((part) => part.trim());
  return parts.filter((part) => part.startsWith(`${name}=`)).map((part) => part.slice(name.length + 1));
}

const SCHEMES = {
  stripe({ 'stripe-signature': header }: IncomingHttpHeaders): Stamp {
    const [time = ''] = valuesIn(header, 't');
    return { time, prefix: `${time}.`, signatures: valuesIn(header, 'v1') };
  },
  slack({ 'x-slack-signature': header, 'x-slack-request-timestamp': time = '' }: IncomingHttpHeaders): Stamp {
    return { time: String(time), prefix: `v0:${time}:`, signatures: valuesIn(header, 'v0') };
  },
};

/** Throws if the secret cannot be one of this kind. */
export function verifierFor(
  { header, scheme }: NonNullable<WebhookTrigger['verify']>,
  secret: string,
): Verifier {
  if (scheme) return stampVerifier(scheme, secret);
  return header === undefined
    ? standardVerifier(new Webhook(secret))
    : hmacVerifier(header.toLowerCase(), secret);
}

function stampVerifier(scheme: keyof typeof SCHEMES, secret: string): Verifier {
  return (body, headers) => {
    const { time, prefix, signatures } = SCHEMES[scheme](headers);
    if (!/^\d+$/.test(time) || !signatures.length)
      return `The request is not signed as the scheme ${scheme} asks.`;
    const expected = createHmac('sha256', secret).update(prefix).update(body).digest();
    if (!signatures.some((each) => HEX.test(each) && timingSafeEqual(Buffer.from(each, 'hex'), expected)))
      return WRONG;
    return Math.abs(Date.now() / 1000 - Number(time)) > TOLERANCE_SECONDS
      ? 'The timestamp is more than five minutes off.'
      : undefined;
  };
}

function hmacVerifier(header: string, secret: string): Verifier {
  return (body, headers) => {
    const signature = String(headers[header] ?? '').replace(/^sha256=/i, '');
    const encoding = HEX.test(signature) ? 'hex' : BASE64.test(signature) && 'base64';
    if (!encoding) return `The header ${header} must hold an HMAC-SHA256 of the body, in hex or base64.`;
    const expected = createHmac('sha256', secret).update(body).digest();
    return timingSafeEqual(Buffer.from(signature, encoding), expected) ? undefined : WRONG;
  };
}

function standardVerifier(webhook: Webhook): Verifier {
  return (body, headers) => {
    const family = headers['webhook-signature'] === undefined ? 'svix' : 'webhook';
    const signed = ['id', 'timestamp', 'signature'].map((name) => [
      `webhook-${name}`,
      headers[`${family}-${name}`],
    ]);
    try {
      webhook.verify(body, Object.fromEntries(signed) as Record<string, string>, { jsonParse: false });
    } catch (error) {
      if (error instanceof WebhookVerificationError) return `${error.message}.`;
      throw error;
    }
  };
}
