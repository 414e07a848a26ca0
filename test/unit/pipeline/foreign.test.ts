import { Registry } from '../../../src/nodes/registry';
import { compile } from '../../../src/language/pipeline';
import { constant, each, send, step } from '../../support/pipelines';

const own = (config?: object) => step('Own', 'activity', { name: 'charge', taskQueue: 'billing', ...config });
const BULK = {
  method: 'POST',
  url: 'https://api.example.com',
  body: '{{ $rows }}',
  bulk: { size: 2, row: 1 },
};
const inner = (config: object) => ({ ...each([1], config, [own()]), name: 'Inner' });
const compiled = (...nodes: object[]) =>
  compile({ name: 'test', vars: { api: '' }, nodes } as any, new Registry());

test.each([
  [[own()], 'activity'],
  [[constant('Order', 1), own()], 'activity'],
  [[step('Script', 'javascript', { code: 'return 1' }), own()], 'activity'],
  [[own(), send()], 'activity'],
  [[own(), { ...own(), name: 'Other' }], 'child'],
  [[inner({})], 'child'],
])("auto never takes chunk for a body with a user's own call (%#)", (body, dispatch) => {
  const { policy } = compiled(each([1], {}, body)).plan!.outline.graph[0] as any;
  expect([policy.dispatch, policy.chunkAbove]).toEqual([dispatch, undefined]);
});

test.each([
  [each([1], { dispatch: 'chunk' }, [own()]), 'INVALID', /chunk.*"Own"/],
  [each([1], { dispatch: 'chunk' }, [inner({ dispatch: 'child' })]), 'INVALID', /chunk.*"Own"/],
  [each([1], {}, [own(), step('Many', 'http', BULK)]), 'INVALID', /chunk.*"Own"/],
  [own({ args: ['{{ $secret.KEY }}'] }), 'BAD_EXPRESSION', /history/],
  [own({ args: { id: 1 } }), 'INVALID', /args/],
  [own({ taskQueue: '' }), 'INVALID', /taskQueue/],
])('what cannot work is a finding (%#)', (node, code, message) => {
  expect(compiled(node).findings).toMatchObject([{ code, message: expect.stringMatching(message) }]);
});
