import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import Libsql from 'libsql';
import { ENDLESS, crashingCommit, sqlCases } from '../support/sql-cases';
import { SqlDriver } from '../support/sql-driver';

let db: SqlDriver;
let folder: string;

// The root is one level down, so that what is outside it is still the test's own.
beforeEach(() => {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), 'fanfold-sqlite-'));
  fs.mkdirSync(path.join(folder, 'root'));
  db = new SqlDriver('sqlite:data.db', path.join(folder, 'root'));
});
afterEach(async () => {
  await db.close();
  fs.rmSync(folder, { recursive: true });
});

sqlCases({
  db: () => db,
  schema: 'main',
  listTables: "select name from sqlite_schema where type = 'table'",
  bytes: ['blob', "x'0102ff'"],
});

async function queryAt(url: string, query: string) {
  const other = new SqlDriver(url, db.root);
  return other.column(query).finally(() => other.environment.close());
}

describe('the root', () => {
  test.each([
    ["attach '../out.db' as other", []],
    ['/* ; */ ATTACH DATABASE $1 AS other', ['../out.db']],
    ["attach '..' || '/out.db' as other", []],
    ["attach 'link/out.db' as other", []],
    ['select 1; vacuum main into "../out.db"', []],
    ["vacuum into 'x' || '/../../out.db'", []],
    ["select \"WriteFile\" ('../out.db', 'x')", []],
    ["select readfile('../out.db')", []],
    ["select name from fsdir('..')", []],
    ["pragma temp_store_directory = '..'", []],
  ])('holds %s', async (query, params) => {
    fs.symlinkSync(folder, path.join(db.root, 'link'));
    await expect(db.sql(query, params)).rejects.toThrow(/outside the root/);
    expect(fs.readdirSync(folder)).toEqual(['root']);
  });

  test('holds the url', async () => {
    await expect(queryAt('sqlite:../out.db', 'select 1')).rejects.toThrow(/outside the root/);
  });

  test.each(["select readfile('$')", "select data from fsdir('$')"])(
    'holds a stored view of %s',
    async (query) => {
      const outside = path.join(folder, 'note.txt');
      fs.writeFileSync(outside, 'outside');
      const file = new Libsql(path.join(db.root, 'data.db'));
      file.exec(`create view peek as ${query.replace('$', outside)}`);
      file.close();
      await expect(db.sql('select * from peek')).rejects.toThrow(/unsafe use/);
    },
  );

  test('is where ATTACH and VACUUM INTO find their files', async () => {
    await db.sql('insert into lines values (1); vacuum into $1', ["it's a copy.db"]);
    expect(fs.existsSync(path.join(db.root, "it's a copy.db"))).toBe(true);
    expect(await db.column("attach 'it''s a copy.db' as copy; select n from copy.lines")).toEqual([1]);
  });
});

test('spellings of one path are one database', async () => {
  await db.sql('insert into lines values (1)');
  for (const url of ['sqlite:./d%61ta.db', `sqlite://${db.root}/data.db`]) {
    expect(await queryAt(url, 'select n from lines')).toEqual([1]);
  }
});

test('rows go to the database that their own url names', async () => {
  await queryAt('sqlite:other.db', 'create table lines (n)');
  const urls = ['sqlite:data.db', 'sqlite:other.db', 'sqlite:./data.db'];
  const rows = urls.map((url, n) => ({ url, row: { n } }));
  expect(await db.commit({ table: 'lines' }, () => [rows])).toEqual({ count: 3 });
  expect(await db.column('select n from lines')).toEqual([0, 2]);
  expect(await queryAt('sqlite:other.db', 'select n from lines')).toEqual([1]);
});

test('a trigger is one statement', async () => {
  const query = `create table seen (n);
    create trigger note after insert on lines begin
      insert into seen values (case when new.n > 0 then new.n end); insert into seen values (0);
    end;
    insert into lines values (5); select n from seen`;
  expect(await db.column(query)).toEqual([5, 0]);
});

test('a statement that failed keeps no lock', async () => {
  await db.sql('insert into lines values (1), (2)');
  await expect(db.sql('insert into lines values (1) returning n')).rejects.toThrow(/UNIQUE/);
  await expect(db.sql("select json(iif(n = 2, '{', '1')) from lines")).rejects.toThrow(/malformed/);
  expect(await queryAt(db.url, 'pragma busy_timeout = 0; delete from lines returning n')).toEqual([1, 2]);
});

test("another program's lock is a transient error, once waiting is over", async () => {
  await db.transaction(() =>
    expect(queryAt(db.url, 'pragma busy_timeout = 0; delete from lines')).rejects.toMatchObject({
      code: 'SQL',
      transient: true,
    }),
  );
});

test('an endless statement ends with the worker that started it', async () => {
  await db.sql(`create trigger spin after insert on lines begin select * from (${ENDLESS}); end`);
  await crashingCommit(db, 'soon');
  expect(await db.column('drop trigger spin; select count(*) from lines')).toEqual([0]);
});

test('text that is not UTF-8 fails its own query only', async () => {
  await expect(db.sql("select cast(x'ff' as text)")).rejects.toThrow(/not UTF-8/);
  expect(await db.column('select 1')).toEqual([1]);
});

test.each([
  ['sqlite:missing/data.db', /SQLite database cannot be opened/],
  ['sqlite:notes.txt', /not a database/],
  ['mysql://me:hunter2@127.0.0.1/shop', /^url must be postgres:\/\/… or sqlite:<path>$/],
])('explains the url %s', async (url, message) => {
  fs.writeFileSync(path.join(db.root, 'notes.txt'), 'Not a database at all. '.repeat(20));
  await expect(queryAt(url, 'select * from lines')).rejects.toThrow(message);
});

test('explains a placeholder in another spelling', async () => {
  await expect(db.sql('select ?', [1])).rejects.toThrow(/write \$1/);
});

test('a copy keeps blobs, empty text and text after a NUL, whatever their columns are', async () => {
  const cells = [
    "x'00ff10'",
    "x''",
    "'abcd'",
    "''",
    "cast(x'6100220062' as text)",
    '9223372036854775807',
    '1.5',
    'null',
  ];
  await db.sql(`create table a (b blob, u, n integer); create table b (b blob, u, n integer);
    insert into a values ${cells.map((cell) => `(${cell}, ${cell}, ${cell})`)}`);
  await db.insert('b', await db.sql('select * from a order by rowid desc'));
  const shown = ['b', 'u', 'n'].map((name) => `typeof(${name}) || hex(${name})`);
  expect(await db.sql(`select ${shown} from b`)).toEqual(
    await db.sql(`select ${shown} from a order by rowid desc`),
  );
});

test('a file in WAL mode is whole once its node has ended', async () => {
  await db.sql('pragma journal_mode = wal');
  for (const write of [() => db.sql('insert into lines values (1)'), () => db.insert('lines', [{ n: 2 }])]) {
    await write();
    const copy = path.join(fs.mkdtempSync(path.join(folder, 'copy')), 'data.db');
    fs.copyFileSync(path.join(db.root, 'data.db'), copy);
    expect(new Libsql(copy).prepare('select n from lines').all()).toEqual(
      await db.sql('select n from lines'),
    );
  }
});
