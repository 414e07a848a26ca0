import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { Client } from 'pg';
import { PROJECT, inSandbox, until } from '../support/fanfold';
import { startPostgres } from '../support/services';
import { SqlDriver } from '../support/sql-driver';

const FOLDER = path.join(PROJECT, 'examples/sync-orders');
const read = (name: string) => fs.readFileSync(path.join(FOLDER, name), 'utf8');

test(
  'examples/sync-orders keeps the table equal to the shop, through a crash and a repair',
  inSandbox(async (sandbox) => {
    const server = await startPostgres();
    const db = new SqlDriver(server.url);
    const other = new Client(server.url);
    const shop = spawn(process.execPath, [path.join(FOLDER, 'shop.mjs'), '0']);
    try {
      const [url] = /http:\S+/.exec((await once(shop.stdout, 'data')).toString())!;
      await other.connect();
      await other.query(read('schema.sql'));
      const pipeline = read('pipeline.yaml').replaceAll('http://127.0.0.1:8301', url);
      const run = ['run', sandbox.write('pipeline.yaml', pipeline)];
      const put = (to: string, body: object) =>
        fetch(url + to, { method: 'PUT', body: JSON.stringify(body) });
      const saved = async () => Number(await db.column('select count(*) from orders'));
      sandbox.env.FANFOLD_SECRET_DATABASE_URL = server.url;
      // Keeps the embedded server up between the commands.
      await sandbox.connect();

      // Until this is rolled back, the run cannot get past that order.
      await other.query(`begin; insert into orders values ('o60', 0, 'c0', 0)`);
      const killed = sandbox.start(...run, '--id', 'first');
      await until(saved, 'the first order');
      await killed.kill();
      expect(await saved()).toBeLessThan(118);
      await other.query('rollback');
      expect(await sandbox.json(...run, '--id', 'first')).toMatchObject({ exit: 3, stateCommitted: true });
      expect(await saved()).toBe(118);
      expect(await sandbox.json('state', 'sync-orders')).toMatchObject({
        values: { since: 122 },
        carried: 2,
      });
      expect(await sandbox.lines('state', 'sync-orders', '--carried')).toMatchObject([
        { key: 'o17', code: 'SQL' },
        { key: 'o42', code: 'SQL' },
      ]);

      await put('/orders/o17', { total: 5 });
      await other.query(`insert into customers values ('c9')`);
      await put('/orders/o1', { total: 0.1 });
      expect(await sandbox.json(...run)).toMatchObject({
        exit: 0,
        nodes: { 'Each order': { items: { total: 3 } } },
      });

      const listed: any[] = [];
      for (let next = '/orders'; next;) {
        const page: any = await (await fetch(url + next)).json();
        listed.push(...page.orders);
        next = page.next;
      }
      expect(
        await db.column(`select concat_ws(' ', id, version, total) from orders order by version`),
      ).toEqual(listed.map(({ id, version, total }) => `${id} ${version} ${total}`));
      expect(await (await fetch(`${url}/alerts`)).json()).toMatchObject([
        { id: 'first', items: { failed: 2 } },
      ]);
    } finally {
      shop.kill();
      await other.end();
      await db.close();
      await server.stop();
    }
  }),
  300_000,
);
