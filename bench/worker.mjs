// A Fanfold worker in a process of its own, until its parent lets go. Its argument is its options, as JSON.
import { createWorker } from '../dist/index.js';

const worker = await createWorker({ ...JSON.parse(process.argv[2]), temporalLogLevel: 'ERROR' });
process.on('disconnect', () => worker.shutdown());
process.send('ready');
await worker.run();
process.exit();
