import path from 'node:path';
import type { DataConverter, PayloadCodec } from '@temporalio/common';
import { passingPlain } from '../codecs/decode';
import { importModule } from '../../nodes/plugins';
import { FanfoldError } from '../values/errors';

/** The codecs that were given, or that a module exports. */
export async function loadCodecs(source: string | PayloadCodec[] = []): Promise<PayloadCodec[]> {
  const { codecs } =
    typeof source === 'string'
      ? await importModule<{ codecs?: unknown }>(source, 'codec', ['codecs'])
      : { codecs: source };
  if (Array.isArray(codecs) && codecs.every(isCodec)) return codecs.map(passingPlain);
  const subject =
    typeof source === 'string' ? `The codec ${source} must export "codecs" as` : '"codecs" must be';
  throw new FanfoldError('CODEC', `${subject} a list of PayloadCodecs, each with "encode" and "decode".`);
}

function isCodec(given: Partial<PayloadCodec> | null | undefined): given is PayloadCodec {
  return typeof given?.encode === 'function' && typeof given.decode === 'function';
}

/** For every client and worker of Temporal's. */
export function dataConverterOf(payloadCodecs: PayloadCodec[]): DataConverter {
  if (!payloadCodecs.length) return {};
  return { payloadCodecs, failureConverterPath: path.join(__dirname, '..', 'codecs', 'failure-converter') };
}
