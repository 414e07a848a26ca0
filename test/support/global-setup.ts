import { DYNAMIC_CONFIG } from '../../src/platform/hosting/embedded/command';
import { startCluster } from './cluster';

/** One Temporal server for all the files of a test run. Each sandbox on it has a namespace to itself. */
export default async function setUp() {
  const cluster = await startCluster({
    ...DYNAMIC_CONFIG,
    'system.namespaceCacheRefreshInterval': '100ms',
    // Each partition is a queue to load and to poll, for every worker.
    'matching.numTaskqueueReadPartitions': 1,
    'matching.numTaskqueueWritePartitions': 1,
  });
  process.env.TEST_TEMPORAL_ADDRESS = cluster.address;
  process.env.TEST_TEMPORAL_METRICS = cluster.metricsUrl;
  Object.assign(globalThis, { sharedCluster: cluster });
}
