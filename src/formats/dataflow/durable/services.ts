import type { Services } from '../../../engine/item/services';
import type { Connectors } from '../integrations/connectors';

/** What a worker gives its activities, with the parts that only dataflow workflows use. */
export interface DataflowServices extends Services {
  /** The plugins' functions, by name. */
  handlers: Record<string, unknown>;
  connectors: Connectors;
}
