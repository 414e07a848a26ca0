import { setImmediate as tick } from 'node:timers/promises';
import { z } from 'zod';
import { defineNode } from '../../src/nodes/define';
import { Registry } from '../../src/nodes/registry';
import { FanfoldError } from '../../src/platform/values/errors';
import type { Store } from '../../src/platform/store/store';
import { step } from './pipelines';
import { Chain } from './repairs';

const status = (code: number) => ({ code: `HTTP_${code}`, status: code, transient: code >= 500 });

/** How a request can go: whether it takes effect, and what its sender then hears. */
export const FAULTS = {
  none: { effect: true },
  rejected: { error: status(422) },
  busy: { error: status(503) },
  unreachable: { error: { code: 'CONNECTION', transient: true, noEffect: true } },
  reset: { effect: true, error: { code: 'CONNECTION', transient: true } },
  timeout: { effect: true, error: { code: 'TIMEOUT', transient: true } },
  gateway: { effect: true, error: status(504) },
  unreadable: { effect: true, error: { code: 'BAD_RESPONSE' } },
  crash: { effect: true },
  crashBefore: {},
} as Record<string, { effect?: boolean; error?: any }>;

/** An API that ignores idempotency keys, behind the node type `call`, and a pipeline's runs against it. */
export function world(store: Store, fault: (label: string) => string | undefined = () => undefined) {
  const api = {
    fault,
    onEffect: (() => {}) as (label: string, body: any) => void,
    sent: [] as string[],
    effects: [] as string[],
    requests: new Map<string, Set<string>>(),
  };
  const node = defineNode({
    type: 'call',
    description: 'Calls the API.',
    config: z.object({ label: z.string(), kind: z.any(), body: z.any().optional() }),
    kind: ({ kind }) => kind as any,
    async run({ label, body }, { idempotencyKey: key }) {
      api.sent.push(label);
      api.requests.set(key, (api.requests.get(key) ?? new Set()).add(JSON.stringify([label, body])));
      const how = api.fault(label) ?? 'none';
      const { effect, error } = FAULTS[how] ?? FAULTS.none;
      const serial = effect ? api.effects.push(label) : 0;
      if (effect) api.onEffect(label, body);
      await tick();
      if (how === 'stop') chain.stop();
      if (how.startsWith('crash')) chain.crash();
      if (error) throw new FanfoldError(error.code, how, error);
      return serial;
    },
  });
  const chain = new Chain(store, new Registry([node]));
  return { api, chain };
}

export const call = (name: string, kind = 'write', body?: unknown, more?: object) =>
  step(name, 'call', { label: `${name} {{ $item.id }}`, kind, body }, more);
