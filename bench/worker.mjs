// A Fanfold worker in a process of its own, until its parent lets go. Its arguments are its options, as JSON,
// and its build.
import { sdkOf } from './builds.mjs';

const { createWorker } = sdkOf(process.argv[3]);
const worker = await createWorker({ ...JSON.parse(process.argv[2]), temporalLogLevel: 'ERROR' });
process.on('disconnect', () => worker.shutdown());
process.send('ready');
await worker.run();
process.exit();
