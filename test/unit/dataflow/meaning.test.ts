import { compileDataflow } from '../../../src/formats/dataflow';
import { OPERATOR_FAMILIES, withFamilies } from '../../../src/language/expressions/logic';
import { OPERATORS } from '../../../src/language/expressions/logic/operators';
import { map, run, task, workflow } from './driver';

test('a secret is hidden in what a handler writes, and never in where', async () => {
  const check = (ctx) => {
    const env = ctx.evaluate({ secret: 'ENV' });
    ctx.set('data.product', `in ${env}`);
    ctx.addError({ code: 'ODD', message: env, path: 'data.product' });
  };
  const { data, errors } = await run(workflow([task('t', 'check')]), {
    handlers: { check },
    secrets: { ENV: 'prod' },
  });
  expect([data, errors[0].message, errors[0].path]).toEqual([{ product: 'in ***' }, '***', 'data.product']);
});

describe('operator families', () => {
  const logic = [{ type: 'refund' }, { upper: { cat: ['a', 'b'] } }];
  const workflows = workflow([map('m', [{ path: 'data.mapped', logic }]), task('t', 'own')]);
  const handlers = { own: (ctx) => ctx.set('data.own', ctx.evaluate(logic)) };

  test.each([
    [undefined, ['string', 'AB']],
    [['ext-string'], [{ type: 'refund' }, 'AB']],
    [[], [{ type: 'refund' }, { upper: 'ab' }]],
  ])('with %j, mappings and handlers give %j', async (operator_families, value) => {
    const { data } = await run(workflows, { handlers, operator_families, forgetful: true });
    expect(data).toEqual({ mapped: value, own: value });
  });

  test('a rule that depends on them is warned of, until they are named', () => {
    const findings = (families?) => compileDataflow(workflows as any, { families }).findings;
    expect(findings()).toMatchObject([
      { code: 'OPERATOR_FAMILY', severity: 'warning', message: expect.stringMatching(/"type".*ext-control/) },
      { code: 'OPERATOR_FAMILY', message: expect.stringMatching(/"upper".*ext-string/) },
    ]);
    expect(findings(OPERATOR_FAMILIES)).toEqual([]);
  });

  test('with none, the operators are those of plain JSONLogic', () => {
    const left = [...OPERATORS.keys()].filter((name) => name in (withFamilies({ [name]: [] }, []) as object));
    const plain = 'var val missing missing_some secret == === != !== < <= > >= and or ! !! + - * / % min max';
    expect(left.sort()).toEqual(
      `${plain} cat substr in map filter reduce merge all some none`.split(' ').sort(),
    );
  });

  test('an unknown one is refused', async () => {
    await expect(run(workflows, { handlers, operator_families: ['strings'] })).rejects.toThrow(/ext-string/);
  });
});
