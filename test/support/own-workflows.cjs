const { CancellationScope, condition, proxyActivities, workflowInfo } = require('@temporalio/workflow');

const { charge, note } = proxyActivities({ startToCloseTimeout: '1m', retry: { maximumAttempts: 1 } });

exports.bill = exports.charge = (order, currency) =>
  charge(order, currency, workflowInfo().attempt).catch((error) => Promise.reject(error.cause));
exports.echo = async (value) => value;
exports.linger = async (id) => {
  try {
    await note(`${id} began`);
    await condition(() => false);
  } finally {
    await CancellationScope.nonCancellable(() => note(`${id} cancelled`));
  }
};
