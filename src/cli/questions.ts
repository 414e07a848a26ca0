import { setTimeout as sleep } from 'node:timers/promises';
import type { Run, WaitingFor } from '../client';
import { quoted, say } from './output';

const LOOK_EVERY_MS = 250;
const LONGEST_SHOW = 2000;

/** What a run waits for, and how to answer. With `naming`, the commands cannot answer another approval by mistake. */
export function questionLines(id: string, { node, show }: WaitingFor, naming = true): string[] {
  const shown = show === null ? '' : JSON.stringify(show);
  const run = `${quoted(id)}${naming ? ` --node ${quoted(node)}` : ''}`;
  return [
    `Waiting for approval at "${node}"${shown && `: ${shown.slice(0, LONGEST_SHOW)}`}${shown.length > LONGEST_SHOW ? '…' : ''}`,
    `  To go on:  fanfold approve ${run}`,
    `  To refuse: fanfold reject ${run} --reason <text>`,
  ];
}

/** Tells of each approval as the run comes to it. */
export async function showQuestions(run: Run, signal: AbortSignal): Promise<void> {
  for (let told: string | undefined; ; await sleep(LOOK_EVERY_MS, undefined, { signal })) {
    const approvals = (await run.outline())?.graph.filter(
      (node) => node.kind === 'step' && node.role === 'approval',
    );
    if (approvals?.length === 0) return;
    const question = approvals && (await run.waitingFor());
    if (!question || question.node === told) continue;
    told = question.node;
    say(questionLines(run.id, question, approvals.length > 1).join('\n'));
  }
}
