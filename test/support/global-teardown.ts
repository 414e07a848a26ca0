export default async function tearDown() {
  await (globalThis as any).sharedCluster.stop();
}
