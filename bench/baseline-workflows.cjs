// The loops that someone would write by hand on Temporal.
const { executeChild, proxyActivities } = require('@temporalio/workflow');
const { inLanes } = require('./lanes.cjs');

const { post } = proxyActivities({ startToCloseTimeout: '1m' });

exports.activityLoop = (work) => inLanes(work, (id) => post(work.route, id));
exports.childLoop = (work) => inLanes(work, (id) => executeChild('item', { args: [work.route, id] }));
exports.item = (route, id) => post(route, id);
