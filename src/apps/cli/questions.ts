import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, Run, RunReport, WaitingFor } from '../../sdk/client';
import { printable, quoted, say } from './output';
import { formatDuration } from '../../platform/values/duration';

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

export function waitingText({ reason, until }: NonNullable<RunReport['waiting']>): string {
  const leftMs = Math.max(1, Math.ceil((Date.parse(until) - Date.now()) / 1000)) * 1000;
  return `waiting for up to ${formatDuration(leftMs)}: ${printable(reason)}`;
}

/** How to go on with a run that its budget has paused. Nothing for any other. */
export function budgetLines({ id, pausedBy, nodes }: RunReport): string[] {
  if (!pausedBy) return [];
  const spending = Object.entries(nodes).flatMap(([name, { status, spent }]) =>
    status === 'running' && spent !== undefined ? [`"${name}" has spent ${spent}`] : [],
  );
  return [
    `Paused by its budget: ${spending.join(', and ')}.`,
    `  To go on:  fanfold tune ${quoted(id)}${spending.length > 1 ? ' --loop <name>' : ''} --budget <a higher limit>`,
    `  To end it: fanfold stop ${quoted(id)}`,
  ];
}

/** An answer needs no worker, so on the embedded server it may leave the run standing. */
export function tellIfUnattended(client: Client, { id, noWorker }: RunReport): void {
  if (noWorker && client.temporalUiUrl) say(`To go on with the run: fanfold resume ${quoted(id)}`);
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
