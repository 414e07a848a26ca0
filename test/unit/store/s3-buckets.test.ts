import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { Environment } from '../../../src/nodes/environment';
import { S3Object } from '../../../src/nodes/files/s3-object';
import { S3Driver } from '../../../src/platform/store/s3';
import { api } from '../../support/http-node';
import { nodeContext } from '../../support/node-context';

const env = { ...process.env };
let stored: Record<string, string>;

// Each bucket is in the region that it is named after, and has Object Lock.
beforeEach(() => {
  Object.assign(process.env, {
    AWS_ENDPOINT_URL_S3: api.url,
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
  });
  stored = {};
  api.routes['*'] = (response, { method, url, headers }, body) => {
    const [, region, key] = url!.split(/[/?]/);
    if (!headers.authorization!.includes(`/${region}/s3/`))
      return response.writeHead(301, { 'x-amz-bucket-region': region }).end();
    if (method === 'HEAD') return response.writeHead(404).end();
    if (headers['content-md5'] !== createHash('md5').update(body).digest('base64'))
      return response.writeHead(400).end();
    stored[`${region}/${key}`] = body;
    response.end();
  };
});
afterAll(() => (process.env = env));

test('files and pages are written to buckets in other regions, each of which is learnt once', async () => {
  const environment = new Environment({ root: '.', allowedBuckets: ['eu-west-1', 'ap-south-1'] });
  for (const bucket of environment.allowedBuckets) {
    const object = await S3Object.at(`s3://${bucket}/file`, nodeContext(environment));
    await object.look();
    await object.put(() => Readable.from([Buffer.from('rows')]), { ContentLength: 4 });
  }
  const driver = new S3Driver('s3://eu-north-1');
  for (const key of ['a', 'b']) await driver.put(key, Buffer.from('page'));
  driver.close();
  await environment.close();
  expect(stored).toEqual({
    'eu-west-1/file': 'rows',
    'ap-south-1/file': 'rows',
    'eu-north-1/a': 'page',
    'eu-north-1/b': 'page',
  });
  expect(api.calls).toHaveLength(9);
});
