# Without these two, short waits, retries and continue-as-new each take a second.
history.timerProcessorMaxTimeShift:
  - value: 10ms
history.workflowIdReuseMinimalInterval:
  - value: 0s

# Hands an item's activity to the worker that scheduled it, which spares a trip through the task queue.
system.enableActivityEagerExecution:
  - value: true
# By default a shard looks for new tasks 20 times a second, which is felt in a loop of child workflows.
history.transferProcessorMaxPollRPS:
  - value: 500
history.timerProcessorMaxPollRPS:
  - value: 500
