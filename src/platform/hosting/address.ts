import { lookup } from 'node:dns/promises';
import { FanfoldError, messageOf } from '../values/errors';

export interface ListenAddress {
  ip: string;
  port: number;
}

/** Reads `host:port`, or a port alone, which is then on loopback. `what` is to be served there. */
export async function listenAddress(what: string, given: string | number): Promise<ListenAddress> {
  const [, bracketed, host, port] = /^(?:(?:\[(.+)\]|([^:]+)):)?(\d+)$/.exec(`${given}`) ?? [];
  try {
    if (!(Number(port) >= 1 && Number(port) <= 65_535))
      throw new Error('give a port, such as 8080, or a host and a port, such as 0.0.0.0:8080');
    const { address: ip } = await lookup(bracketed ?? host ?? '127.0.0.1');
    return { ip, port: Number(port) };
  } catch (cause) {
    throw cannotServe(what, `"${given}"`, cause);
  }
}

export function formatAddress({ ip, port }: ListenAddress): string {
  return ip.includes(':') ? `[${ip}]:${port}` : `${ip}:${port}`;
}

export function cannotServe(what: string, where: string, cause: unknown): FanfoldError {
  return new FanfoldError('USAGE', `Cannot serve ${what} at ${where}: ${messageOf(cause)}`, { cause });
}
