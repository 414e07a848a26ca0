import type { ItemFilter, Run } from '../../../sdk/client';
import { allNodes, type LoopNode } from '../../../engine/plan';
import { FanfoldError } from '../../../platform/values/errors';
import type { ItemView } from '../api';

/** One item of a loop, and how it fared in each node of the body. */
export async function itemView(run: Run, name: string, path: number[]): Promise<ItemView> {
  const loop = [...allNodes((await run.outline())?.graph ?? [])].find((node) => node.name === name);
  if (loop?.kind !== 'loop') throw new FanfoldError('NOT_FOUND', `The run has no For-Each "${name}".`);
  async function lineIn(node: string, more?: ItemFilter): Promise<ItemView['line']> {
    for await (const line of run.items(node, {
      from: path[0],
      through: path[0],
      index: path.at(-1),
      ...more,
    })) {
      if ((line.path ?? [line.index]).join() === path.join()) return line;
    }
  }
  const steps = stepsIn(loop.body).map(async ({ name: node, kind }) => {
    const { item, ...line } = (await lineIn(node, { asStep: kind === 'loop' })) ?? {
      status: 'skipped' as const,
    };
    return { node, ...line };
  });
  const [line, ...lines] = await Promise.all([lineIn(name, { withItems: true, inside: true }), ...steps]);
  return line
    ? { line, steps: lines }
    : { line: await lineIn(name, { status: 'interrupted', withItems: true }), steps: [] };
}

/** The nodes that run once for an item: also those in a transaction, but not those in an inner loop. */
function stepsIn(body: LoopNode['body']): LoopNode['body'] {
  return body.flatMap((node) => (node.kind === 'transaction' ? [node, ...stepsIn(node.body)] : node));
}
