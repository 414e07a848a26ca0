import type { ErrorGroup, Run } from '../../../sdk/client';
import { mustNotRepeat } from '../../../engine/decide';
import { allNodes } from '../../../engine/plan';
import { UNKNOWN_OUTCOME } from '../../../platform/values/errors';
import type { Failures } from '../api';

const MOST_CAUSES = 50;
/** What the report says of a top-level node that a Stop or the pipeline's timeout cut short. */
const INTERRUPTIONS = ['STOPPED', 'TIMEOUT'];

function sum(groups: ErrorGroup[]): number {
  return groups.reduce((total, { count }) => total + count, 0);
}

/** What has failed in a run, as far as its report does not say. */
export async function failuresOf(run: Run): Promise<Failures> {
  const [groups, { nodes }, outline] = await Promise.all([run.errors(), run.report(), run.outline()]);
  const unknown = {
    steps: sum(groups.filter(({ code }) => code === UNKNOWN_OUTCOME)),
    items: 0,
    cutShort: 0,
  };
  const hasUnknownItems = unknown.steps > 0;
  for (const node of outline?.graph ?? []) {
    if (![...allNodes([node])].some(({ repeat, callKind: kind }) => kind && mustNotRepeat({ kind, repeat })))
      continue;
    const { code = '', items } = nodes[node.name] ?? {};
    if (node.kind === 'step' && [UNKNOWN_OUTCOME, ...INTERRUPTIONS].includes(code)) unknown.steps++;
    if (!items) continue;
    unknown.cutShort += items.interrupted ?? 0;
    if (!hasUnknownItems) continue;
    for await (const { status } of run.items(node.name, { code: UNKNOWN_OUTCOME }))
      if (status === 'failed') unknown.items++;
  }
  return {
    causes: groups.slice(0, MOST_CAUSES),
    causeCount: groups.length,
    codes: [...new Set(groups.map(({ code }) => code))].sort(),
    inner: sum(groups.filter(({ firstPath, code }) => firstPath && code !== UNKNOWN_OUTCOME)),
    unknown,
  };
}
