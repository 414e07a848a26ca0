import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { upTo, type SqlDriver } from './sql-driver';

interface Flavour {
  /** The driver of the current test, on an empty database. */
  db(): SqlDriver;
  /** The schema that tables are made in. */
  schema: string;
  listTables: string;
  /** The type of a column of bytes, and a literal for the bytes 1, 2, 255. */
  bytes: [type: string, literal: string];
}

const counting = (limit: string) =>
  `with recursive c(n) as (select 0 union all select n + 1 from c where n + 1 < ${limit})`;
export const ENDLESS = `${counting('n + 2')} select count(*) from c`;

export async function crashingCommit({ root, url }: SqlDriver, when: string) {
  const script = path.join(__dirname, 'sql-crash.cjs');
  const child = spawn(process.execPath, [script, root, url, when], { stdio: 'inherit' });
  expect(await once(child, 'exit')).toEqual([null, 'SIGKILL']);
}

/** What holds on every database. */
export function sqlCases({ db, schema, listTables, bytes }: Flavour) {
  const stored = () => db().column('select n from lines order by n');
  const rowsOf = (numbers: number[]) => numbers.map((n) => ({ n }));
  beforeEach(() => db().sql('create table lines (n integer primary key)'));

  describe('onConflict', () => {
    const upsert = (action: string, rows: object[]) =>
      db().commit({ url: db().url, table: 'people', onConflict: { columns: ['id'], do: action } }, () => [
        rows.map((row) => ({ row })),
      ]);

    test.each(['update', 'nothing'])('%s is what the rows would do one by one', async (action) => {
      await db().sql(
        "create table people (id integer primary key, name text not null, city text default 'none')",
      );
      const change = fc.record(
        {
          id: fc.constantFrom(1, 2, '2', 3, 4, 5),
          name: fc.constantFrom('a', 'b'),
          city: fc.constantFrom('x', 'y', null),
        },
        { requiredKeys: ['id'] },
      );
      const property = fc.asyncProperty(fc.array(change, { maxLength: 12 }), async (changes) => {
        await db().sql("delete from people; insert into people values (1, 'old', 'old')");
        const expected = new Map<number, object>([[1, { id: 1, name: 'old', city: 'old' }]]);
        const rows = changes.map((given) => {
          const id = Number(given.id);
          const old = expected.get(id);
          const row = old ? given : { name: 'new', ...given };
          if (!old || action === 'update') expected.set(id, { city: 'none', ...old, ...row, id });
          return row;
        });
        await upsert(action, rows);
        const wanted = [...expected].sort(([a], [b]) => a - b).map(([, row]) => row);
        expect(await db().sql('select * from people order by id')).toEqual(wanted);
      });
      await fc.assert(property, { seed: 1, numRuns: 15 });
      await expect(upsert(action, [{ id: 9 }])).rejects.toMatchObject({ code: 'SQL', noEffect: true });
    });
  });

  describe('sql', () => {
    test('says what to write in place of `in ($1)` with an array', async () => {
      await expect(db().sql('delete from lines where n not in ($1)', [[1, 2]])).rejects.toMatchObject({
        message: expect.stringMatching(/any\(\$1\)|json_each\(\$1\)/),
        noEffect: true,
      });
    });

    test('a refused query had no effect, unless it committed a part of itself', async () => {
      const twice = 'insert into lines values (1); insert into lines values (1)';
      await expect(db().sql(twice)).rejects.toMatchObject({ noEffect: true });
      expect(
        (
          await db()
            .sql(`begin; ${twice.replace(';', '; commit;')}`)
            .catch((error) => error)
        ).noEffect,
      ).toBeFalsy();
      expect(await stored()).toEqual([1]);
    });

    test('binds params that are repeated, out of order or unused, and none inside text or comments', async () => {
      const query = `select $3 as c, $1 as a, /* $4; */ $3 as again, '$2;' as "$5" -- $6`;
      expect(await db().sql(query, ["'); drop table lines; --", 'unused', '{{ x }}'])).toEqual([
        { c: '{{ x }}', a: "'); drop table lines; --", again: '{{ x }}', $5: '$2;' },
      ]);
    });

    test.each([
      ['select $2', [1], /uses \$2, but params has 1/],
      ["select '$1'", [1], /has no \$1/],
      ['-- nothing', [], /no statement/],
      ['select * from nowhere', [], /nowhere/],
      ['selct 1', [], /syntax error/],
    ])('explains %s', async (query, params, message) => {
      await expect(db().sql(query, params)).rejects.toMatchObject({
        code: 'SQL',
        transient: false,
        message: expect.stringMatching(message),
      });
    });

    test('keeps values exact', async () => {
      await db().sql(
        `create table v (big bigint, small bigint, f double precision, t text, j text, at timestamp, day date, b ${bytes[0]}, nil text)`,
      );
      const params = [
        '9007199254740993',
        -(2 ** 53) + 1,
        0.1,
        7,
        { a: [1, 'é😀'] },
        '2026-03-29 02:30:00',
        '2026-01-01',
        null,
      ];
      await db().sql(`insert into v values ($1, $2, $3, $4, $5, $6, $7, ${bytes[1]}, $8)`, params);
      expect(await db().sql('select *, (select count(*) from v) as count from v')).toEqual([
        {
          big: { digits: '9007199254740993' },
          small: -(2 ** 53) + 1,
          f: 0.1,
          t: '7',
          j: '{"a":[1,"é😀"]}',
          at: '2026-03-29 02:30:00',
          day: '2026-01-01',
          b: 'AQL/',
          nil: null,
          count: 1,
        },
      ]);
    });

    test('binds booleans', async () => {
      const query = "select case when $1 then 'yes' else 'no' end as answer";
      expect([await db().column(query, [true]), await db().column(query, [false])]).toEqual([
        ['yes'],
        ['no'],
      ]);
    });

    test('loses no column to a repeated or unusual name', async () => {
      const [row] = await db().sql('select 1 as id, 2 as id, 3 as id_2, 4 as "__proto__"');
      expect(Object.entries(row)).toEqual([
        ['id', 1],
        ['id_3', 2],
        ['id_2', 3],
        ['__proto__', 4],
      ]);
    });

    test('runs several statements as one, and gives the rows of the last', async () => {
      const two = 'insert into lines values ($1); insert into lines values ($2) returning n;';
      expect(await db().sql(two, [1, 2])).toEqual([{ n: 2 }]);
      await expect(db().sql(two, [3, 1])).rejects.toMatchObject({ code: 'SQL' });
      await db().sql('begin; insert into lines values (4); commit');
      expect(await stored()).toEqual([1, 2, 4]);
    });

    test('does not leave a transaction open for the next item', async () => {
      await expect(db().sql('begin; insert into lines values (1)')).rejects.toThrow(
        /left a transaction open/,
      );
      await db().sql('insert into lines values (2)');
      expect(await db().withAnotherWorker((other) => other.column('select n from lines'))).toEqual([2]);
    });

    test.each([
      [50_000, 1],
      [200, 100_000],
    ])('hands %i rows of %i characters over in pages', async (count, characters) => {
      const pages: any[][] = [];
      const collect = async (source) => {
        for await (const page of source) {
          pages.push(page);
          await sleep(2);
        }
      };
      await db().sql(`${counting(String(count))} select n, $1 as t from c`, ['x'.repeat(characters)], {
        collect,
      });
      expect(pages.flat().map(({ n }) => n)).toEqual(upTo(count));
      expect(Math.max(...pages.map(({ length }) => length))).toBeLessThan(count / 5);
    });

    test('keeps no lock on a result that is abandoned', async () => {
      await db().insert('lines', rowsOf(upTo(20_000)));
      const collect = async (source) => {
        for await (const page of source) throw new Error(`cannot keep ${page.length} rows`);
      };
      await expect(db().sql('select n from lines', [], { collect })).rejects.toThrow(/cannot keep/);
      await db().withAnotherWorker((other) => other.sql('drop table lines'));
      expect(await db().column(listTables)).not.toContain('lines');
    });

    test('cancels an endless statement, and what it held is free again', async () => {
      const signal = AbortSignal.timeout(500);
      await expect(db().sql(`insert into lines values (1); ${ENDLESS}`, [], { signal })).rejects.toThrow(
        /timeout/,
      );
      await db().sql('insert into lines values (1)');
      expect(await stored()).toEqual([1]);
    });
  });

  test('an empty param that fills a cell is NULL, unless its column is text', async () => {
    await db().sql('create table cells (n integer, t text, d date)');
    await db().sql('insert into cells values ($1, $2, $3)', ['', '', '2027-01-31']);
    await db().sql('update cells set d = $1 where t = $2', ['', '']);
    expect(await db().sql('select * from cells')).toEqual([{ n: null, t: '', d: null }]);
  });

  describe('bulkInsert', () => {
    test('takes an empty cell for NULL, unless its column is text', async () => {
      await db().sql(
        `create table cells (n integer, d date, x numeric, b ${bytes[0]}, t text, v varchar(5))`,
      );
      await db().insert('cells', [{ n: '', d: '', x: '', b: '', t: '', v: '' }]);
      expect((await db().sql('select * from cells')).map(Object.values)).toEqual([
        [null, null, null, null, '', ''],
      ]);
    });

    test('names the row that is refused, wherever it is', async () => {
      for (const [bad, inTransaction] of [
        [1, false],
        [700, true],
        [1499, false],
      ] as const) {
        const rows = upTo(1500).map((n) => ({ row: { n: n === bad ? 0 : n } }));
        const commit = (inside = {}) =>
          db().commit({ url: db().url, table: 'lines' }, () => [rows.slice(0, 600), rows.slice(600)], inside);
        await expect(inTransaction ? db().transaction(commit) : commit()).rejects.toMatchObject({
          message: expect.stringMatching(new RegExp(`^row ${bad}: .*unique`, 'i')),
          noEffect: true,
        });
      }
      expect(await stored()).toEqual([]);
    });

    test('quotes names, and gives a missing key its default', async () => {
      await db().sql(
        `create table "Odd ""one""" (id integer default 9, "select" text default 'none', "a""; b" text)`,
      );
      const rows = [{ id: 1, select: 'x' }, { id: 2 }, { select: null, id: 3 }, { id: 4, 'a"; b': [1] }, {}];
      expect(await db().insert(`${schema}.Odd "one"`, rows)).toEqual({ count: 5 });
      expect((await db().sql('select * from "Odd ""one""" order by id')).map(Object.values)).toEqual([
        [1, 'x', null],
        [2, 'none', null],
        [3, null, null],
        [4, 'none', '[1]'],
        [9, 'none', null],
      ]);
    });

    test('takes an array of rows from one item, and refuses a row that is no object', async () => {
      expect(await db().insert('lines', [rowsOf([1, 2]), { n: 3 }])).toEqual({ count: 3 });
      await expect(db().insert('lines', [4])).rejects.toThrow(/keys are column names/);
      expect(await stored()).toEqual([1, 2, 3]);
    });

    test('writes a cell that is a paged array as JSON', async () => {
      await db().sql('create table lists (list text)');
      const list = db().nodes.view(3, async function* () {
        yield* [[1, 2], [3]];
      });
      await db().insert('lists', [{ list }, { list: { inner: list } }]);
      expect(await db().column('select list from lists')).toEqual(['[1,2,3]', '{"inner":[1,2,3]}']);
    });

    test('sends each row to its own table', async () => {
      await db().sql('create table other (n integer)');
      const rows = ['lines', 'other', 'lines'].map((table, n) => ({ url: db().url, table, row: { n } }));
      expect(await db().commit({}, () => [rows])).toEqual({ count: 3 });
      expect([await stored(), await db().column('select n from other')]).toEqual([[0, 2], [1]]);
    });

    test('leaves no trace if a late row is refused, or if there are no rows', async () => {
      const pages = () => [upTo(30_000), [30_000], [0]].map((page) => page.map((n) => ({ row: { n } })));
      await expect(db().commit({ url: db().url, table: 'lines' }, pages)).rejects.toMatchObject({
        code: 'SQL',
        message: expect.stringMatching(/unique/i),
      });
      expect(await db().insert('lines', [])).toEqual({ count: 0 });
      expect([await stored(), await db().column(listTables)]).toEqual([[], ['lines']]);
    });

    test('commits once when two workers try at the same time', async () => {
      const attempt = (driver: SqlDriver) =>
        driver.insert('lines', rowsOf(upTo(5000)), { idempotencyKey: 'same' });
      const results = await Promise.all([attempt(db()), db().withAnotherWorker(attempt)]);
      expect(results).toEqual([{ count: 5000 }, { count: 5000 }]);
      expect(await stored()).toEqual(upTo(5000));
    });

    test.each([
      ['halfway', 0],
      ['after the commit', 3000],
    ])('commits once when the worker is killed %s', async (when, storedAtCrash) => {
      await crashingCommit(db(), when);
      expect(await stored()).toHaveLength(storedAtCrash);

      // The host learns which items are committed from the reading of the rows.
      let wasRead = false;
      function* pages() {
        yield upTo(3000).map((n) => ({ row: { n } }));
        wasRead = true;
      }
      const shared = { url: db().url, table: 'lines' };
      expect(await db().commit(shared, pages, { idempotencyKey: 'crashing' })).toEqual({ count: 3000 });
      expect([await stored(), wasRead]).toEqual([upTo(3000), true]);
    });
  });

  describe('a transaction', () => {
    const add = (n: number, inside = {}) => db().sql('insert into lines values ($1)', [n], inside);

    test('sees its own rows, commits them with its receipt, and is not run again', async () => {
      const body = jest.fn(async (inside) => {
        await Promise.all([add(1, inside), db().insert('lines', rowsOf([2, 3]), inside), add(4, inside)]);
        expect(await db().column('select count(*) from lines', [], inside)).toEqual([4]);
      });
      expect(await db().transaction(body, { key: 'k', receipt: 'first' })).toBe('first');
      expect(await db().transaction(body, { key: 'k', receipt: 'second' })).toBe('first');
      expect(body).toHaveBeenCalledTimes(1);
      expect(await stored()).toEqual([1, 2, 3, 4]);
      expect(await db().sql('select key, receipt from fanfold_commits')).toEqual([
        { key: 'k', receipt: 'first' },
      ]);
    });

    test('rolls back without a trace', async () => {
      expect(await db().transaction((inside) => add(1, inside).then(() => false))).toBe('done');
      expect([await stored(), await db().column(listTables)]).toEqual([[], ['lines']]);
    });

    test.each(['insert into lines values (1)', 'commit', 'select 1; END', 'rollback'])(
      'runs and commits nothing more after `%s` has failed',
      async (query) => {
        const committing = db().transaction(async (inside) => {
          await add(1, inside);
          await expect(db().sql(query, [], inside)).rejects.toMatchObject({ code: 'SQL' });
          await expect(add(2, inside)).rejects.toThrow(/has already failed/);
        });
        await expect(committing).rejects.toThrow(/has already failed/);
        expect(await stored()).toEqual([]);
      },
    );

    test('allows savepoints', async () => {
      const query = 'insert into lines values (1); savepoint s; insert into lines values (2); rollback to s';
      await db().transaction((inside) => db().sql(query, [], inside));
      expect(await stored()).toEqual([1]);
    });

    test('queues with many others, on two workers', async () => {
      const work = (driver: SqlDriver, from: number) =>
        Promise.all(
          upTo(60).map((i) => {
            if (i % 3 === 0) return driver.sql('insert into lines values ($1)', [from + i]);
            if (i % 3 === 1) return driver.insert('lines', [{ n: from + i }]);
            return driver.transaction(async (inside) => {
              await driver.sql('select count(*) from lines', [], inside);
              await sleep(2);
              await driver.sql('insert into lines values ($1)', [from + i], inside);
            });
          }),
        );
      await Promise.all([work(db(), 0), db().withAnotherWorker((other) => work(other, 60))]);
      expect(await stored()).toEqual(upTo(120));
    });
  });
}
