import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { PROJECT, inSandbox, until } from '../support/fanfold';
import { startPostgres } from '../support/services';
import { SqlDriver } from '../support/sql-driver';

const FOLDER = path.join(PROJECT, 'examples/sync-orders');

test(
  'examples/sync-orders keeps the table equal to the shop, through a crash and a repair',
  inSandbox(async (sandbox) => {
    const server = await startPostgres();
    const db = new SqlDriver(server.url);
    const shop = spawn(process.execPath, [path.join(FOLDER, 'shop.mjs'), '0']);
    try {
      const [url] = /http:\S+/.exec((await once(shop.stdout, 'data')).toString())!;
      const put = (to: string, body: object) =>
        fetch(url + to, { method: 'PUT', body: JSON.stringify(body) });
      const run = ['run', path.join(FOLDER, 'pipeline.yaml'), '--set', `shop=${url}`];
      const saved = async () => Number(await db.column('select count(*) from orders').catch(() => 0));
      sandbox.env.FANFOLD_SECRET_DATABASE_URL = server.url;
      // Keeps the embedded server up between the commands.
      await sandbox.connect();

      const killed = sandbox.start(...run, '--id', 'first');
      await until(saved, 'the first order');
      await killed.kill();
      expect(await saved()).toBeLessThan(118);
      expect(await sandbox.json(...run, '--id', 'first')).toMatchObject({ exit: 3, stateCommitted: true });
      expect(await saved()).toBe(118);
      expect(await sandbox.json('state', 'sync-orders')).toMatchObject({
        values: { since: 122 },
        carried: 2,
      });
      expect(await sandbox.lines('state', 'sync-orders', '--carried')).toMatchObject([
        { key: 'o17', code: 'INVALID_ITEM' },
        { key: 'o42', code: 'HTTP_404' },
      ]);

      await put('/orders/o17', { total: 5 });
      await put('/customers/c9', { name: 'Dara' });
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
      expect(await db.column(`select customer from orders where id = 'o42'`)).toEqual(['Dara']);
      expect(await db.column(`select tablename from pg_tables where schemaname = 'public'`)).toEqual([
        'orders',
      ]);
    } finally {
      shop.kill();
      await db.close();
      await server.stop();
    }
  }),
  300_000,
);
