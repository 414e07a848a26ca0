import { statSync } from 'node:fs';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { LARGER_HEAP, fitsHeap, jsonFitsHeap } from '../../platform/system/heap';
import type { StartOptions } from '../../sdk/client';
import { readText } from '../../sdk/client/source';
import type { ExecutionOptions } from '../../worker';
import { FanfoldError, messageOf } from '../../platform/values/errors';
import { parseJson } from '../../platform/values/json';
import type { NumberPolicy } from '../../platform/values/numbers';
import type { Json } from '../../platform/values/value';

export interface JsonFlag {
  json?: boolean;
}

/** The flags of every command that may run a worker. */
export interface WorkerFlags {
  plugin?: string[];
  connectors?: string;
  root?: string;
  allowHost?: string[];
  allowBucket?: string[];
}

/** A subcommand, with examples for its `--help`. */
export function command(parent: Command, usage: string, description: string, examples: string[]): Command {
  return parent
    .command(usage)
    .description(description)
    .addHelpText('after', `\nExamples:\n${examples.map((example) => `  fanfold ${example}`).join('\n')}`);
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function pluginOption(): Option {
  return new Option('--plugin <module>', 'a module with more nodes or handlers (repeatable)').argParser(
    repeated,
  );
}

export function withWorkerFlags(to: Command): Command {
  return to
    .addOption(pluginOption())
    .addOption(
      new Option('--connectors <file>', 'the HTTP servers and Kafka brokers that they may call').helpGroup(
        'For dataflow-rs workflows:',
      ),
    )
    .option(
      '--root <folder>',
      'file paths resolve against it and may not leave it (default: the working folder)',
    )
    .option('--allow-bucket <bucket>', 'files may be in this S3 bucket (repeatable)', repeated)
    .option('--allow-host <host>', 'nodes may call only these hosts (repeatable)', repeated);
}

export function executionOptions({
  plugin,
  connectors,
  root,
  allowHost,
  allowBucket,
}: WorkerFlags): ExecutionOptions {
  return { plugins: plugin, connectors, root, allowedHosts: allowHost, allowedBuckets: allowBucket };
}

/** The flags that make a run's input. */
export interface InputFlags {
  input?: string;
  set?: string[];
}

export function withInputFlags(to: Command): Command {
  return to
    .option('--input <json or @file>', 'what the pipeline reads as $trigger.result')
    .option('--set <name=value>', "one property of the input, with its schema's type (repeatable)", repeated);
}

export function inputOptions({ input, set = [] }: InputFlags): Pick<StartOptions, 'input' | 'set'> {
  return {
    input: input === undefined ? undefined : jsonArgument('--input', input),
    set: Object.fromEntries(set.map(setting)),
  };
}

/** The two halves of a `--set`. */
export function setting(text: string): [name: string, value: string] {
  const at = text.indexOf('=');
  if (at < 1) throw new FanfoldError('USAGE', `--set takes <name>=<value>, not "${text}".`);
  return [text.slice(0, at), text.slice(at + 1)];
}

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

/** JSON, or `@file`. */
export function jsonArgument(flag: string, text: string, numbers?: NumberPolicy): Json {
  const file = text.startsWith('@') ? text.slice(1) : undefined;
  const tooLarge = (): never => {
    const advice = `Read it with a readFile node, which has no such limit, or give the command ${LARGER_HEAP}.`;
    throw new FanfoldError(
      'LIMIT',
      `${file ?? flag} is past the limit of what fits in memory (LIMIT). ${advice}`,
    );
  };
  if (file && !fitsHeap(statSync(file, { throwIfNoEntry: false })?.size ?? 0)) tooLarge();
  const json = file === undefined ? text : readText(file);
  if (!jsonFitsHeap(json)) tooLarge();
  try {
    return parseJson(json, numbers);
  } catch (error) {
    const hint =
      file === undefined
        ? ` Text needs double quotes. For a file, write @ and its path in place of the JSON.`
        : '';
    throw new FanfoldError('USAGE', `${file ?? flag} is not JSON: ${messageOf(error)}.${hint}`);
  }
}
