// Stands in for a service that takes alerts.
// Usage: node pager.mjs [port]
import { alerting, serveMock } from '../mock.mjs';

serveMock('The pager', 8307, alerting());
