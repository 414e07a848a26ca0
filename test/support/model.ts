import fc from 'fast-check';
import { each, step } from './pipelines';

// Random loops, and the LoopResult that the plainest reading of the rules gives for them.

const MAX_ATTEMPTS = 3;

const bodyNode = fc.record({
  routes: fc.nat(3).map((n) => n === 0),
  tolerant: fc.nat(3).map((n) => n === 0),
  edges: fc.array(fc.record({ from: fc.nat(), branch: fc.boolean() }), { maxLength: 2 }),
});

/** What one item does at one node. */
const turn = fc.record({
  when: fc.nat(5).map(Boolean),
  holds: fc.boolean(),
  ticks: fc.nat(6),
  failures: fc.constantFrom(0, 0, 0, 0, 1, 2, 9),
  transient: fc.boolean(),
});

export function scenarios(mostItems: number) {
  const settings = fc.record({
    errorMode: fc.constantFrom('stopOnFirst', 'continue', 'continueWithRetry', 'collectAll'),
    resultMode: fc.constantFrom('none', 'errorsOnly', 'last', 'all', 'all'),
    maxErrorCount: fc.constantFrom(0, 0, 1, 3),
    errorThresholdPercent: fc.constantFrom(0, 0, 30, 60),
    errorThresholdMinItems: fc.integer({ min: 1, max: 6 }),
    partialResultsOnError: fc.boolean(),
  });
  const items = fc.array(fc.array(turn, { minLength: 5, maxLength: 5 }), {
    maxLength: mostItems,
    size: 'max',
  });
  return fc
    .record({ body: fc.array(bodyNode, { minLength: 1, maxLength: 5 }), settings, items })
    .map((raw) => {
      const body = raw.body.map((node, at) => {
        const edges = at ? node.edges.map(({ from, branch }) => [from % at, branch] as const) : [];
        return { ...node, name: `N${at}`, edges: [...new Map(edges)] };
      });
      // Which of two failures on parallel paths comes first is a matter of timing, so a fatal one is the item's only.
      const items = raw.items.map((turns) => {
        const fatal = body.findIndex((node, at) => !node.routes && !node.tolerant && turns[at].failures);
        return body.map((_, at) => (fatal < 0 || at === fatal ? turns[at] : { ...turns[at], failures: 0 }));
      });
      return JSON.parse(JSON.stringify({ body, settings: raw.settings, items })) as typeof raw & {
        body: typeof body;
      };
    });
}

type Scenario = ReturnType<typeof scenarios> extends fc.Arbitrary<infer T> ? T : never;

export function loopOf({ body, settings, items }: Scenario, config: object) {
  const nodes = body.map(({ name, routes, tolerant, edges }: any, at) => {
    const field = (key: string) => `{{ $item[${at}].${key} }}`;
    const after = edges.map(([from, branch]) =>
      body[from].routes ? { node: `N${from}`, branch: `${branch}` } : `N${from}`,
    );
    if (routes) {
      const branches = [
        { name: 'true', if: field('holds'), then: 'yes' },
        { name: 'false', if: true, then: 'no' },
      ];
      return step(name, 'switch', { branches }, { after });
    }
    const work = {
      value: `${name}:{{ $index }}`,
      ticks: field('ticks'),
      failures: field('failures'),
      transient: field('transient'),
    };
    return step(name, 'work', work, {
      after,
      when: field('when'),
      settings: { onError: tolerant ? 'continueExecution' : 'stopPipeline' },
    });
  });
  return each(
    items,
    { ...settings, itemRetryConfig: { maxAttempts: MAX_ATTEMPTS, initialDelayMs: 1 }, ...config },
    nodes,
  );
}

function attemptItem({ body, items }: Scenario, index: number, attempt: number) {
  const entry: Record<string, unknown> = { _loop: { index, total: items.length } };
  const reached: boolean[] = [];
  let failed: string | undefined;
  for (const [at, { name, routes, tolerant, edges }] of (body as any[]).entries()) {
    const { when, holds, failures, transient } = items[index][at];
    const leads = ([from, branch]) =>
      reached[from] && (!body[from].routes || items[index][from].holds === branch);
    reached[at] = !edges.length || edges.some(leads);
    if (!reached[at] || (!routes && !when)) continue;
    if (routes) entry[name] = holds ? 'yes' : 'no';
    else if (attempt > failures) entry[name] = `${name}:${index}`;
    else if (!tolerant) return { failed: name, transient };
    else [entry[name], failed] = [null, failed ?? name];
  }
  return { entry, failed };
}

export function expectedResult(scenario: Scenario) {
  const { items, settings } = scenario;
  const { errorMode, resultMode, maxErrorCount, errorThresholdPercent: percent } = settings;
  const [entries, errors]: object[][] = [[], []];
  let processed = 0;
  let stopReason: string | undefined;

  for (let index = 0; index < items.length && !stopReason; index++) {
    let attemptCount = 1;
    let result = attemptItem(scenario, index, attemptCount);
    while (errorMode === 'continueWithRetry' && result.transient && attemptCount < MAX_ATTEMPTS) {
      result = attemptItem(scenario, index, ++attemptCount);
    }
    processed++;
    if (result.entry) entries.push(result.entry);
    if (!result.failed) continue;
    errors.push({
      index,
      item: items[index],
      error: `${result.failed}: no luck`,
      code: 'UNLUCKY',
      attemptCount,
    });
    if (errorMode === 'stopOnFirst')
      stopReason = result.entry ? undefined : `stopped on first error (item ${index})`;
    else if (errors.length === maxErrorCount) stopReason = `max error count reached (${maxErrorCount})`;
    else if (
      percent &&
      processed >= settings.errorThresholdMinItems &&
      errors.length * 100 > percent * processed
    ) {
      stopReason = `error threshold exceeded (${percent}%)`;
    }
  }

  const partial = processed < items.length;
  const kept = { all: entries, last: entries.slice(-1) }[resultMode] ?? null;
  return {
    results: !items.length ? [] : partial && !settings.partialResultsOnError ? null : kept,
    count: items.length,
    successCount: processed - errors.length,
    errorCount: errors.length,
    partial,
    ...(partial && { stopReason }),
    ...(errors.length && { errors }),
  };
}
