// A workflow of your own. It needs nothing from Fanfold but the name of a workflow type and of a task queue.
const { ApplicationFailure, executeChild, workflowInfo } = require('@temporalio/workflow');

exports.monthEnd = async function monthEnd(pipeline, invoices) {
  try {
    const report = await executeChild('runPipeline', {
      taskQueue: 'fanfold',
      // This is the run's id for `fanfold show` and `fanfold retry`.
      workflowId: `${workflowInfo().workflowId}-invoices`,
      args: [{ pipeline, input: invoices }],
      // A cancellation is a Stop, which keeps what has finished. Temporal's default would terminate the run.
      parentClosePolicy: 'REQUEST_CANCEL',
    });
    // A run in which some items failed completes too, so look at its status.
    const { total, failed } = report.nodes.Each.items;
    return { run: report.id, status: report.status, total, failed };
  } catch (error) {
    // A failed run is a failed child, whose failure has the report's `code` as its type.
    if (!(error.cause instanceof ApplicationFailure)) throw error;
    return { status: 'failed', code: error.cause.type, error: error.cause.message };
  }
};
