// The loops that someone would write by hand on Temporal.
const { executeChild, proxyActivities } = require('@temporalio/workflow');
const { inLanes } = require('./lanes.cjs');

const { post } = proxyActivities({ startToCloseTimeout: '1m' });

exports.activityLoop = (work) => inLanes(work, (id) => post(work.url, id));
exports.childLoop = (work) => inLanes(work, (id) => executeChild('item', { args: [work.url, id] }));
exports.item = (url, id) => post(url, id);
