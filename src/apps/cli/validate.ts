import type { Command } from 'commander';
import type { Validation } from '../../sdk/client';
import { familiesOption, type DataflowFlags } from './dataflow';
import { EXIT } from './exit';
import { command, pluginOption, type WorkerFlags } from './options';
import { count, print, printJson } from './output';

export function validateCommand(program: Command): void {
  command(program, 'validate <file>', 'Check a pipeline without running it', [
    'validate pipeline.yaml',
    'validate pipeline.yaml --plugin ./my-nodes.js --json',
  ])
    .addOption(pluginOption())
    .addOption(familiesOption())
    .option('--json', 'print {enabled, findings} as JSON')
    .action(async (file: string, flags: DataflowFlags & WorkerFlags) => {
      const validation = await check(file, flags);
      const { enabled, findings } = validation;
      process.exitCode = enabled ? EXIT.completed : EXIT.nothingStarted;
      if (flags.json) return printJson(validation);
      const { formatFinding } = await import('../../language/pipeline/index.js');
      for (const finding of findings) print(formatFinding(finding, file));
      print(`${file} is ${enabled ? 'enabled' : 'not enabled'}: ${count(findings.length, 'finding')}.`);
    });
}

export async function check(
  file: string,
  { plugin = [], operatorFamilies }: WorkerFlags & DataflowFlags,
): Promise<Validation> {
  const { loadPlugins, validate } = await import('../../sdk/client/validate.js');
  return validate(file, { plugins: [await loadPlugins(plugin)], operator_families: operatorFamilies });
}
