import type { Dispatcher } from 'undici';
import { isLoopback } from '../../platform/system/loopback';
import { FanfoldError } from '../../platform/values/errors';
import type { Resource } from '../environment';

function proxyIn(variable: string): string {
  const proxy = process.env[variable.toLowerCase()] || process.env[variable] || '';
  return !proxy || proxy.includes('://') ? proxy : `http://${proxy}`;
}

/** The pools of connections that requests go out on. */
export class Agents {
  private readonly proxies = { httpProxy: proxyIn('HTTP_PROXY'), httpsProxy: proxyIn('HTTPS_PROXY') };
  /** By whether each may use a proxy, and whether it makes a new connection for each request. */
  private readonly agents: Dispatcher[] = [];

  private constructor(private readonly undici: typeof import('undici')) {}

  static async open(): Promise<Agents> {
    return new Agents(await import('undici'));
  }

  mayProxy({ hostname }: URL): boolean {
    return Boolean(this.proxies.httpProxy || this.proxies.httpsProxy) && !isLoopback(hostname);
  }

  get(mayProxy: boolean, isFresh: boolean): Dispatcher {
    return (this.agents[Number(mayProxy) * 2 + Number(isFresh)] ??= this.create(mayProxy, isFresh));
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.agents.map((agent) => agent.destroy()));
  }

  private create(mayProxy: boolean, isFresh: boolean): Dispatcher {
    const options = { pipelining: isFresh ? 0 : 1 };
    if (!mayProxy) return new this.undici.Agent(options);
    const noProxy = process.env.no_proxy || process.env.NO_PROXY || '';
    try {
      // Many proxies allow a tunnel to port 443 only.
      return new this.undici.EnvHttpProxyAgent({ ...options, ...this.proxies, noProxy, proxyTunnel: false });
    } catch {
      // The URL is not quoted, since it may hold a password.
      throw new FanfoldError('CONNECTION', "the worker's HTTP_PROXY or HTTPS_PROXY is not a valid URL", {
        noEffect: true,
      });
    }
  }
}

export const sharedAgents: Resource<Agents> = {
  open: () => Agents.open(),
  close: (agents) => agents.close(),
};
