import { reportOf } from '../../../src/engine/report';
import { Registry } from '../../../src/nodes/registry';
import { compile } from '../../../src/language/pipeline';
import { constant, each } from '../../support/pipelines';

const cutLoop = {
  status: 'failed',
  error: { code: 'TIMEOUT', message: 'cut' },
  output: { result: {}, loop: true },
};

test.each([
  ['stopPipeline', 'pipelineTimeout', 'completed', 'failed'],
  ['continueExecution', 'pipelineTimeout', 'completed', 'completed_with_errors'],
  ['continueExecution', 'pipelineTimeout', 'skipped', 'failed'],
  ['continueExecution', 'pipelineTimeout', 'interrupted', 'failed'],
  ['continueExecution', 'stop', 'completed', 'cancelled'],
])(
  'a loop under %s, cut short by %s, with another node %s, makes the run %s',
  (onError, cause, other, status) => {
    const nodes = [each([1], {}, [constant('One', 1)], { settings: { onError } }), constant('Other', 1)];
    const { outline } = compile({ name: 'report', nodes } as any, new Registry()).plan!;
    expect(
      reportOf('id', outline, [cutLoop, { status: other }] as any, { cause, afterMs: 1000 } as any).status,
    ).toBe(status);
  },
);
