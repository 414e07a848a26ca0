import { createHmac, randomUUID, timingSafeEqual } from 'node:crypto';
import type { Owner } from '../home';

/** What is being started: a workflow or a schedule, with its id and its argument. */
export type Start = [kind: 'workflow' | 'schedule', id: string, argument: unknown];

/** The memo which shows that the home's owner started just this. Empty where there is no owner, as on a cluster. */
export function proofOf(owner: Owner | undefined, ...start: Start): { proof?: string } {
  return owner ? { proof: sign(owner, randomUUID(), start) } : {};
}

export function isProofOf(owner: Owner, proof: unknown, ...start: Start): proof is string {
  if (typeof proof !== 'string') return false;
  const [given, expected] = [Buffer.from(proof), Buffer.from(sign(owner, proof.split('.')[0], start))];
  return given.length === expected.length && timingSafeEqual(given, expected);
}

function sign({ token }: Owner, nonce: string, start: Start): string {
  const signed = JSON.stringify([nonce, ...start]);
  return `${nonce}.${createHmac('sha256', token).update(signed).digest('hex')}`;
}
