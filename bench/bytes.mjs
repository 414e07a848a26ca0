// Large files from one request to the next, through the store, under a small heap.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { Readable } from 'node:stream';
import { printRow, start } from './measure.mjs';

const FILES = 200;
const MEGABYTES = 50;
const MEGABYTE = 1_000_000;

/** No two megabytes are alike, so the store can share nothing between files. */
function* contentOf(name) {
  for (let at = 0; at < MEGABYTES; at++) yield Buffer.alloc(MEGABYTE, `\xff${name} ${at}`, 'latin1');
}

/** Serves the files, and refuses an upload that is not the file of that name. */
async function handle(request, response) {
  if (request.method === 'GET') {
    return Readable.from(contentOf(request.url)).pipe(response.setHeader('content-type', 'image/png'));
  }
  const [sent, got] = [createHash('sha1'), createHash('sha1')];
  for await (const chunk of request) got.update(chunk);
  for (const chunk of contentOf(request.url)) sent.update(chunk);
  response.writeHead(sent.digest('hex') === got.digest('hex') ? 204 : 400).end();
}

/** One round, since it writes 10 GB. */
export async function benchBytes({ folder, sized }) {
  const server = http.createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const job = async (files) => {
    const cwd = fs.mkdtempSync(path.join(folder, 'job-'));
    const args = [`http://127.0.0.1:${server.address().port}`, files];
    const { message, exited } = await start('bytes-job.mjs', args, {
      cwd,
      execArgv: ['--max-old-space-size=512'],
    });
    await exited;
    fs.rmSync(cwd, { recursive: true });
    return { rate: (files * MEGABYTES) / message.seconds, mebibytes: message.maxRSS / 1024 };
  };
  try {
    const [ours, tenth] = [await job(sized(FILES)), await job(sized(FILES / 10))];
    printRow({
      work: '200 files of 50 MB, GET and PUT, 8 at once, on a heap of 512 MiB',
      ours: ours.rate,
      unit: 'MB/s',
    });
    printRow({
      work: 'The same: peak memory',
      ours: ours.mebibytes,
      unit: 'MiB',
      against: ['20 files', tenth.mebibytes],
      most: 1.5,
    });
  } finally {
    server.close();
  }
}
