import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { useWorker } from '../support/fanfold';
import { DISPATCHES, constant, each, resultOf, step } from '../support/pipelines';

const SECRET = 'a-telling-secret';
const engine = useWorker({ env: { FANFOLD_SECRET_KEY: SECRET } });

const FILES: Record<string, [type: string, content: Buffer]> = {
  json: ['application/vnd.api+json', Buffer.from(`[ ${'{ "price": 1.10 }, '.repeat(9000)}1 ]\n`)],
  text: ['text/csv; charset=windows-1252', Buffer.from('"caf\xe9"\r\n', 'latin1')],
  echo: ['text/plain', Buffer.from(`key ${SECRET}`)],
};
const received: Record<string, [type: string, content: Buffer]> = {};
const server = http.createServer(async (request, response) => {
  const name = request.url!.slice(1);
  if (request.method === 'GET')
    return response.writeHead(200, { 'content-type': FILES[name][0] }).end(FILES[name][1]);
  received[name] = [request.headers['content-type']!, await buffer(request)];
  response.end();
});
beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => server.close().closeAllConnections());

const at = (name: string) => `http://127.0.0.1:${(server.address() as AddressInfo).port}/${name}`;
const put = (name: string, body: unknown, type?: string) =>
  step(name, 'http', { method: 'PUT', url: at(name), body, headers: { 'Content-Type': type ?? null } });

test.concurrent.each([...DISPATCHES, 'top'])(
  'a reply that is passed on whole goes as it came (%s)',
  async (place) => {
    const nodes = [
      ...Object.keys(FILES).map((name) =>
        step(name, 'http', { url: at(name), headers: { key: '{{ $secret.KEY }}' } }),
      ),
      constant('Same', resultOf('text')),
      put(`${place}-json`, resultOf('json')),
      put(`${place}-text`, resultOf('Same')),
      put(`${place}-echo`, resultOf('echo')),
      put(`${place}-form`, { file: resultOf('text') }, 'multipart/form-data'),
      put(`${place}-xml`, '<a>{{ $node["text"].result }}</a>', 'application/soap+xml'),
      step('Save', 'writeFile', { path: `${place}.json`, format: 'binary', value: resultOf('json') }),
    ];
    const { report } = await engine.run(place === 'top' ? nodes : [each([1], { dispatch: place }, nodes)]);
    expect(report.status).toBe('completed');
    const [json, text, echo, form, xml] = ['json', 'text', 'echo', 'form', 'xml'].map(
      (name) => received[`${place}-${name}`],
    );
    expect([json[0], json[1].equals(FILES.json[1]), text]).toEqual([FILES.json[0], true, FILES.text]);
    expect([String(echo[1]), String(xml[1])]).toEqual(['key ***', '<a>&quot;café&quot;&#13;\n</a>']);
    expect(form[1].toString('latin1')).toContain(`Content-Type: ${FILES.text[0]}\r\n\r\n"caf\xe9"\r\n\r\n`);
    expect(fs.readFileSync(path.join(engine.sandbox.folder, `${place}.json`)).equals(FILES.json[1])).toBe(
      true,
    );
  },
);
