// Replays a file of recorded histories against the built workflows, and prints the ids of those that fail.
const fs = require('node:fs');
const { DefaultLogger, Runtime, Worker } = require('@temporalio/worker');

async function main(file) {
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const histories = fs.readFileSync(file, 'utf8').trim().split('\n').map(JSON.parse);
  const workflowBundle = { codePath: require.resolve('../../dist/workflow-bundle.js') };
  const failures = [];
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle }, histories)) {
    if (error) failures.push(`${workflowId}: ${error.message}`);
  }
  console.log(JSON.stringify({ replayed: histories.length, failures }));
}

void main(process.argv[2]);
