import { each, step } from './pipelines';

/** A buffer or an aggregator that is given the run's input. */
export const alone = (type: string, config: object) =>
  step('Hold', type, { value: '{{ $trigger.result }}', ...config });

/** A loop that gives it each item of the input. */
export const feeding = (type: string, config: object, policy = {}) =>
  each('{{ $trigger.result }}', { resultMode: 'all', ...policy }, [
    step('Hold', type, { value: '{{ $item }}', ...config }),
  ]);

export const heldIn = (loopResult: any) => loopResult.results.map((entry: any) => entry.Hold);
