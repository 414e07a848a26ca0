import { fork } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';

export async function secondsOf(work) {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

export function median(numbers) {
  return numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];
}

/** Each contender's results, by name. They take turns, so that a noisy minute hits all alike. */
export async function inTurns(rounds, contenders) {
  const results = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of Object.entries(contenders)) results[name].push(await measure());
  }
  return results;
}

/** Starts a script of this folder, and waits for its first message. */
export async function start(script, args = [], options = {}) {
  const child = fork(path.join(import.meta.dirname, script), args, options);
  const exited = once(child, 'exit');
  const failed = exited.then(([status]) => Promise.reject(new Error(`${script} exited with ${status}`)));
  const [message] = await Promise.race([once(child, 'message'), failed]);
  failed.catch(() => {});
  return { child, message, exited };
}

/** Measures items a second for each contender, `[items, run]`, after one small run to warm it up. Gives the medians. */
export async function ratesOf(rounds, contenders) {
  const measures = {};
  for (const [name, [items, run]] of Object.entries(contenders)) {
    await run(Math.ceil(items / 10));
    measures[name] = async () => items / (await secondsOf(() => run(items)));
  }
  const results = Object.entries(await inTurns(rounds, measures));
  return Object.fromEntries(results.map(([name, rates]) => [name, median(rates)]));
}

const figure = (number) => (number >= 100 ? Math.round(number).toLocaleString('en') : number.toPrecision(3));

export function printHeader() {
  console.log('| Work | Fanfold | Against | Ratio | Target |\n| --- | --- | --- | --- | --- |');
}

/** One line of the table. `against` is a baseline's name and its figure. */
export function printRow({ work, ours, unit, against: [name, theirs] = [], least, most }) {
  const ratio = ours / theirs;
  const isMet = ratio >= (least ?? 0) && ratio <= (most ?? Infinity);
  const target = (least ?? most) ? `${least ? `≥ ${least}` : `≤ ${most}`}${isMet ? '' : ' (missed)'}` : '';
  const comparison = name ? [`${name}: ${figure(theirs)}`, figure(ratio)] : ['', ''];
  console.log(`| ${[work, `${figure(ours)} ${unit}`, ...comparison, target].join(' | ')} |`);
}
