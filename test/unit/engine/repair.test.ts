import { setImmediate as tick } from 'node:timers/promises';
import fc from 'fast-check';
import { z } from 'zod';
import { defineNode } from '../../../src/nodes/define';
import { Registry } from '../../../src/nodes/registry';
import { constant, each, range, step } from '../../support/pipelines';
import { Chain } from '../../support/repairs';
import { scratchStore } from '../../support/store';

const { store } = scratchStore();

type Fault = 'none' | 'refuse' | 'busy' | 'drop' | 'crash' | 'crashAfter' | 'stop';

/** An API that honours idempotency keys, behind the node type `send`. `fault` says how each request goes. */
function setUp(fault: (label: string, body: any) => Fault = () => 'none') {
  const api = { fault, sent: [] as string[], effects: [] as string[], bodies: [] as any[] };
  const answers = new Map<string, number>();
  const send = defineNode({
    type: 'send',
    description: 'Calls the API.',
    config: z.object({ label: z.string(), body: z.any().optional() }),
    callsOut: true,
    async run({ label, body }, { idempotencyKey }) {
      api.sent.push(label);
      const how = api.fault(label, body);
      if (how === 'crash') chain.crash();
      if (!answers.has(idempotencyKey) && (how === 'refuse' || how === 'busy' || how === 'crash')) {
        throw Object.assign(new Error('refused'), {
          code: 'REFUSED',
          transient: how === 'busy',
          noEffect: true,
        });
      }
      if (!answers.has(idempotencyKey))
        answers.set(idempotencyKey, (api.bodies.push(body), api.effects.push(label)));
      await tick();
      if (how === 'crashAfter') chain.crash();
      if (how === 'stop') chain.stop();
      if (how === 'drop') throw Object.assign(new Error('reset'), { code: 'CONNECTION', transient: true });
      return answers.get(idempotencyKey);
    },
  });
  const chain = new Chain(store, new Registry([send]));
  return { api, chain };
}

const call = (name: string, body?: unknown, more?: object) =>
  step(name, 'send', { label: `${name} {{ $item.id }}`, body }, more);
const pipeline = (items: unknown[], config: object, body: object[], more?: object) => ({
  name: 'orders',
  settings: { repeat: 'always' },
  nodes: [each(items, { errorMode: 'continue', ...config }, body)],
  ...more,
});
const lines = (config: object, body: object[], more?: object) =>
  step('Lines', 'forEach', { sourceArray: '{{ $item.lines }}', ...config }, { body, ...more });
const count = (labels: string[], label: string) => labels.filter((each) => each === label).length;

const kind = fc.constantFrom('always', 'untilDone', 'never', 'undo', 'never undo');
const scenario = fc.record({
  kinds: fc.array(kind, { minLength: 4, maxLength: 4 }),
  outerMode: fc.constantFrom('continue', 'continueWithRetry'),
  innerMode: fc.constantFrom('stopOnFirst', 'continue', 'continueWithRetry'),
  concurrency: fc.constantFrom(1, 3),
  faults: fc.array(
    fc.constantFrom<Fault>(
      ...Array(9).fill('none'),
      'refuse',
      'refuse',
      'busy',
      'drop',
      'crash',
      'crashAfter',
      'stop',
    ),
    { maxLength: 70, size: 'max' },
  ),
});

test('through faults, crashes, Stops and retries, each effect stands once, and a never step is not sent twice', async () => {
  const property = fc.asyncProperty(
    scenario,
    async ({ kinds, outerMode, innerMode, concurrency, faults }) => {
      const [left, mayHaveRun, resent] = [[...faults], new Set<string>(), [] as string[]];
      const names = ['First', 'Line', 'Tally', 'Last'];
      const kindOf = (label: string) => kinds[names.indexOf(label.split(' ')[0])];
      const { api, chain } = setUp((label) => {
        let fault = left.shift() ?? 'none';
        if (label.startsWith('Undo')) {
          mayHaveRun.delete(label.slice('Undo'.length));
          return fault === 'refuse' || fault === 'busy' ? 'none' : fault;
        }
        if (!kindOf(label).startsWith('never')) return fault;
        if (mayHaveRun.has(label)) resent.push(label);
        // Whether a step that was lost on its way took effect is for a person to find out. Here it always did.
        if (fault === 'crash') fault = 'crashAfter';
        if (fault !== 'refuse' && fault !== 'busy') mayHaveRun.add(label);
        return fault;
      });
      const [first, line, tally, last] = names.map((name, at) =>
        call(name, undefined, {
          settings: { repeat: kinds[at].split(' ')[0].replace('undo', 'always') },
          ...(kinds[at].endsWith('undo') && { undo: [call(`Undo${name}`)] }),
        }),
      );
      const itemRetryConfig = { maxAttempts: 2, initialDelayMs: 0 };
      const orders = ['a', 'b', 'c'].map((id) => ({ id, lines: range(2).map((n) => ({ id: id + n })) }));
      const body = [first, lines({ errorMode: innerMode, itemRetryConfig }, [line, tally]), last];
      await chain.start(pipeline(orders, { errorMode: outerMode, itemRetryConfig, concurrency }, body));
      const isWhole = () => chain.run.status === 'completed' && !chain.run.inner.Lines.tolerated;
      while (!isWhole()) await chain.retry({ unknown: 'done' });

      expect(resent).toEqual([]);
      const labels = orders.flatMap(({ id, lines }) => [
        `First ${id}`,
        `Last ${id}`,
        ...lines.flatMap((each) => [`Line ${each.id}`, `Tally ${each.id}`]),
      ]);
      for (const label of labels) {
        const history = api.effects
          .filter((effect) => effect.endsWith(label))
          .map((effect) => (effect === label ? '+' : '-'))
          .join('');
        // A crash just before a never step is sent leaves its outcome unknown, and "done" then takes it on trust.
        const mayBeLost =
          kindOf(label).startsWith('never') && faults.some((fault) => /crash|stop/.test(fault));
        expect(`${label} ${history}`).toMatch(mayBeLost ? /\w (\+?-)*\+?$/ : /\w (\+-)*\+$/);
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

describe('keys follow the request', () => {
  const refuseBroken = (_: string, body: any): Fault =>
    JSON.stringify(body ?? null).includes('broken') ? 'refuse' : 'none';
  const order = { id: 'a', cents: 5, email: 'broken' };
  const mail = call('Mail', '{{ $item.email }}');

  test.each([
    ['the time', [call('Charge', ['{{ $item.cents }}', '{{ now() }}', { $logic: { now: [] } }])]],
    ['a secret and the run', [call('Charge', ['{{ $secret.KEY }}', '{{ $execution }}'])]],
    [
      'the time by way of a node',
      [constant('Stamp', { at: '{{ now() }}' }), call('Charge', '{{ $node["Stamp"].result.at }}')],
    ],
  ])('%s is no change', async (_, steps) => {
    const { api, chain } = setUp(refuseBroken);
    await chain.start(pipeline([order], {}, [...steps, mail]));
    expect(await chain.retry({ setItems: { 0: { ...order, email: 'a@example.com' } } })).toMatchObject({
      errorCount: 0,
    });
    expect(api.effects).toEqual(['Charge a', 'Mail a']);
  });

  test('a changed request takes effect anew, also if it is changed back or is reached only in a later retry', async () => {
    const { api, chain } = setUp(refuseBroken);
    const check = step('Check', 'fail', { message: 'no' }, { when: '{{ $item.held }}' });
    await chain.start(
      pipeline([{ ...order, held: false }], {}, [check, call('Charge', '{{ $item.cents }}'), mail]),
    );
    for (const change of [
      { cents: 6 },
      { cents: 5 },
      { cents: 7, held: true },
      { cents: 7 },
      { cents: 7, email: 'a@example.com' },
    ]) {
      await chain.retry({ setItems: { 0: { ...order, held: false, ...change } } });
    }
    expect(api.bodies).toEqual([5, 6, 5, 7, 'a@example.com']);
  });

  test('a step that runs once is not sent for a changed request, and its item says so', async () => {
    const { api, chain } = setUp(refuseBroken);
    await chain.start(
      pipeline([order], {}, [
        call('Charge', '{{ $item.cents }}', { settings: { repeat: 'untilDone' } }),
        mail,
      ]),
    );
    const refused = await chain.retry({ setItems: { 0: { ...order, cents: 9, email: 'a@example.com' } } });
    expect(refused.errors).toMatchObject([
      { code: 'ALREADY_DONE', error: expect.stringMatching(/body was 5, and is now 9/) },
    ]);
    await chain.retry({ changed: 'keep' });
    expect(api.sent).toEqual(['Charge a', 'Mail a', 'Mail a']);
  });

  test('an edit renews the edited step and those that read it, and no other', async () => {
    const { api, chain } = setUp(refuseBroken);
    const document = (prompt: string, to: string) =>
      pipeline(
        [order],
        {},
        [
          call('Charge'),
          call('Model', '{{ $vars.prompt }}'),
          call('Save', '{{ $node["Model"].result }}'),
          call('Mail', to),
        ],
        { vars: { prompt } },
      );
    await chain.start(document('v1', 'broken'));
    await chain.retry({ pipeline: document('v2', 'a@example.com') });
    expect(api.effects).toEqual(['Charge a', 'Model a', 'Save a', 'Model a', 'Save a', 'Mail a']);
  });

  test('of a corrected order, only the lines that differ run again', async () => {
    const { api, chain } = setUp(refuseBroken);
    const withLines = (qty: number, email: string) => ({
      id: 'a',
      email,
      lines: [
        { id: 'x', qty: 1 },
        { id: 'y', qty },
      ],
    });
    await chain.start(
      pipeline([withLines(1, 'broken')], {}, [
        lines({}, [call('Note'), call('Reserve', '{{ $item.qty }}')]),
        mail,
      ]),
    );
    api.sent.length = api.effects.length = 0;
    await chain.retry({ setItems: { 0: withLines(2, 'a@example.com') } });
    expect([api.sent, api.effects]).toEqual([
      ['Reserve y', 'Mail a'],
      ['Reserve y', 'Mail a'],
    ]);
  });
});

describe('what a retry runs', () => {
  const ids = (...all: string[]) => all.map((id) => ({ id }));

  test('inner items at any depth, with their corrections kept from retry to retry', async () => {
    const { api, chain } = setUp((label) => (/bad|worse/.test(label) ? 'refuse' : 'none'));
    const parts = step(
      'Parts',
      'forEach',
      { sourceArray: '{{ $item.parts }}', errorMode: 'continue' },
      { body: [call('Part')] },
    );
    const order = {
      id: 'a',
      lines: [
        { id: 'x', parts: ids('p') },
        { id: 'y', parts: ids('q', 'bad') },
      ],
    };
    await chain.start(pipeline([order], {}, [call('Open'), lines({}, [call('Line'), parts])]));
    api.sent.length = 0;
    await chain.retry({ setItems: { '0.1.1': { id: 'worse' } } });
    api.fault = () => 'none';
    await chain.retry();
    expect(api.sent).toEqual(['Part worse', 'Part worse']);
    await expect(chain.retry()).rejects.toThrow(/nothing to run/);
  });

  test('only the chosen failures, and not the items that a stop left', async () => {
    const { api, chain } = setUp((label) => (/[bc]$/.test(label) ? 'refuse' : 'none'));
    await chain.start(
      pipeline(ids(...'abcde'), { maxErrorCount: 2, itemKey: '{{ $item.id }}' }, [call('Send')]),
    );
    const before = api.sent.splice(0);
    api.fault = () => 'none';
    await expect(chain.retry({ only: ['a'] })).rejects.toThrow(/"a" names no failed item/);
    expect(await chain.retry({ only: ['c'] })).toMatchObject({
      errorCount: 1,
      partial: true,
      stopReason: expect.stringMatching(/only the chosen/),
    });
    expect(api.sent).toEqual(['Send c']);
    expect(await chain.retry()).toMatchObject({ successCount: 5, partial: false });
    expect([...before, ...api.sent].sort()).toEqual([...'abbccde'].map((id) => `Send ${id}`));
  });

  test('an unknown outcome only when it is told what to do', async () => {
    const { api, chain } = setUp(() => 'drop');
    await chain.start(pipeline(ids('a'), {}, [call('Mail', null, { settings: { repeat: 'never' } })]));
    api.fault = () => 'none';
    await expect(chain.retry()).rejects.toThrow(/UNKNOWN_OUTCOME.*--unknown resend/);
    expect(await chain.retry({ unknown: 'resend' })).toMatchObject({ errorCount: 0 });
    expect([count(api.sent, 'Mail a'), api.effects]).toEqual([2, ['Mail a']]);
  });

  describe.each(['done', 'resend'] as const)('--unknown %s settles only what is chosen', (first) => {
    const second = first === 'done' ? 'resend' : 'done';
    const once = (name: string, more?: object) =>
      call(name, null, { settings: { repeat: 'never' }, ...more });
    const order = (id: string) => ({ id, lines: ids(`${id}0`, `${id}1`, 'fine') });
    const inner = lines({ errorMode: 'continue' }, [once('Line')]);

    test.each([
      ['an item', [once('Mail')], { only: ['0'] }, ['Mail a'], ['Mail b']],
      ['a code', [call('Card'), once('Mail')], { codes: ['REFUSED'] }, [], ['Mail a']],
      ['an inner item', [inner], { only: ['0.1'] }, ['Line a1'], ['Line a0', 'Line b0', 'Line b1']],
      [
        'an inner item, and not the item around it',
        [inner, once('Mail')],
        { only: ['0.1'] },
        ['Line a1'],
        ['Line a0', 'Mail a', 'Line b0', 'Line b1', 'Mail b'],
      ],
    ])('%s', async (_, body, choice, chosen, others) => {
      const { api, chain } = setUp(
        (label) =>
          (({ 'Card a': 'none', 'Card b': 'refuse', 'Line fine': 'none' })[label] as Fault) ?? 'drop',
      );
      await chain.start(pipeline([order('a'), order('b')], {}, body));
      const sentBy = async (options: object) => {
        api.sent.length = 0;
        await chain.retry(options);
        return api.sent.filter((label) => !label.startsWith('Card'));
      };
      api.fault = (label) => (label === 'Card b' ? 'refuse' : 'none');
      expect(await sentBy({ ...choice, unknown: first })).toEqual(first === 'resend' ? chosen : []);
      expect(await sentBy({ unknown: second })).toEqual(second === 'resend' ? others : []);
    });
  });

  test('an undo that fails stops no other, and names both errors', async () => {
    const { api, chain } = setUp((label) => (/Ship|Refund/.test(label) ? 'refuse' : 'none'));
    const body = [
      call('Hold', null, { undo: [call('Free', '{{ $node["Hold"].result }}')] }),
      call('Pay', null, { undo: [call('Refund')] }),
      call('Ship'),
    ];
    const { errors } = await chain.start(pipeline(ids('a'), {}, body));
    expect(errors).toMatchObject([
      { code: 'UNDO_FAILED', error: expect.stringMatching(/^Ship: refused.*"Pay".*Refund: refused/) },
    ]);
    api.fault = () => 'none';
    await chain.retry();
    expect([api.effects, api.bodies[2]]).toEqual([['Hold a', 'Pay a', 'Free a', 'Hold a', 'Ship a'], 1]);
  });
});

test.each([
  [true, 'completed', 2],
  [false, 'failed', 1],
])(
  'a commit is tried again by itself only if its error is transient (%s)',
  async (transient, status, tries) => {
    const keys: string[] = [];
    const insert = defineNode({
      type: 'insert',
      description: 'Fails once.',
      config: z.object({ row: z.any() }),
      batch: {
        row: 'row',
        async commit(_, { idempotencyKey }) {
          if (keys.push(idempotencyKey) === 1) throw Object.assign(new Error('deadlock'), { transient });
          return null;
        },
      },
    });
    const chain = new Chain(store, new Registry([insert]));
    await chain.start(pipeline([1], {}, [step('Insert', 'insert', { row: 1 })]));
    expect([chain.run.status, keys.length, new Set(keys).size]).toEqual([status, tries, 1]);
  },
);
