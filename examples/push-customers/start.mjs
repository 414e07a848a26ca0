// What `npm start` runs: the pipeline beside this file, through the command line, against a local API.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import path from 'node:path';
import { startApi } from './api.mjs';

const COMPLETED_WITH_ERRORS = 3;
const here = import.meta.dirname;
const id = `push-customers-${randomBytes(2).toString('hex')}`;

const api = await startApi();
console.log(`Pushing customers.csv to a flaky API at ${api.url}. Three of its rows are wrong on purpose.\n`);

// The command takes a Ctrl-C as a Stop, and the API must outlive it.
process.on('SIGINT', () => {});
const command = [path.join(here, '../../dist/cli/main.js'), 'run', path.join(here, 'pipeline.yaml')];
const flags = ['--id', id, '--root', here, '--input', JSON.stringify({ api: api.url })];
const [status] = await once(spawn(process.execPath, [...command, ...flags], { stdio: 'inherit' }), 'exit');
api.close();
if (status !== COMPLETED_WITH_ERRORS) process.exit(status || 1);

const { requests, stored, turnedAway } = api.counts();
console.log(`
The API got ${requests} requests and stored ${stored} customers. ${turnedAway} got a 503 first, and were retried.
It also got an alert, which says that ${api.alerts[0].items.failed} rows failed.

Try next:
  npx fanfold items ${id} 'Each customer' --status failed --format csv   # the rejected rows
  npx fanfold items ${id} Upsert --key C028   # what happened to one customer
  npx fanfold run examples/totals.yaml   # another pipeline
  npx fanfold dev   # the web app, and Temporal's UI

In docs/tutorial.md you kill such a job, resume it, and repair its rejects.`);
