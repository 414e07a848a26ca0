// Commits 3,000 rows with bulkInsert, and kills itself halfway, after half a second, or just after the commit.
const { Environment } = require('../../dist/nodes/environment');
const { bulkInsertNode } = require('../../dist/nodes/sql/bulk-insert');

const [root, url, when] = process.argv.slice(2);
const die = () => process.kill(process.pid, 'SIGKILL');

async function* pages() {
  for (let page = 0; page < 6; page++) {
    if (page === 3 && when === 'halfway') die();
    yield Array.from({ length: 500 }, (_, i) => ({ url, table: 'lines', row: { n: page * 500 + i } }));
  }
}

if (when === 'soon') setTimeout(die, 500);

const context = {
  environment: new Environment({ root }),
  idempotencyKey: 'crashing',
  signal: new AbortController().signal,
};
bulkInsertNode.batch.commit({ shared: { url }, lineage: 'run', pages }, context).then(die);
