import { task } from '../unit/dataflow/driver';

export const HANDLERS = `module.exports.handlers = {
  count: (ctx) => ctx.set('data.count', (ctx.get('data.count') ?? 0) + 1),
  async post(ctx, { url }) {
    const body = JSON.stringify(ctx.get('temp_data.p'));
    const headers = { 'idempotency-key': ctx.idempotencyKey };
    ctx.set('temp_data.out', await (await fetch(url, { method: 'POST', body, headers, signal: ctx.signal })).json());
  },
};`;

export const forEach = (max_concurrency: number) => ({
  for_each: {
    over: { var: 'data.items' },
    as: 'p',
    max_concurrency,
    collect: 'temp_data.out',
    into: 'data.all',
  },
});
export const send = (body: unknown, more = {}) =>
  task('send', 'http_call', { connector: 'api', method: 'POST', body, output: 'temp_data.out' }, more);
