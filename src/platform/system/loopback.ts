const LOOPBACK = /^(127(\.\d+){3}|\[::1\]|\[::ffff:7f..:[\da-f]+\]|(.+\.)?localhost\.?|0\.0\.0\.0)$/i;

/** Channel arguments for gRPC, which would otherwise go through `https_proxy` even to this machine. */
export const NO_PROXY = { 'grpc.enable_http_proxy': 0 };

/** Whether a host, as a URL spells it, is this machine. */
export function isLoopback(hostname: string): boolean {
  return LOOPBACK.test(hostname);
}
