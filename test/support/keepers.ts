import { KINDS, type Keepers } from '../../src/keepers/kinds';

const copy = (value: unknown) => JSON.parse(JSON.stringify(value));

/** Kept things in memory. Each continues as new after every request, and `delay` is waited on both ways. */
export function memoryKeepers(delay: () => unknown = () => {}) {
  const states = new Map<string, unknown>();
  const keepers = {
    states,
    get: (kind: string, ...name: string[]) => ({
      async ask(question: unknown) {
        const state = states.get(JSON.stringify([kind, name]));
        return state && copy(new KINDS[kind](state).answer(question));
      },
      async send(request: unknown) {
        const id = JSON.stringify([kind, name]);
        await delay();
        const kept = new KINDS[kind](states.get(id));
        const answer = copy(kept.apply(copy(request), Date.now()));
        states.set(id, copy(kept.checkpoint()));
        await delay();
        return answer;
      },
    }),
  };
  return keepers as typeof keepers & Keepers;
}
