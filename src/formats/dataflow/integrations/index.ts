import type { Integration } from './define';
import { enrich, http_call } from './http';
import { publish_kafka } from './kafka';

export const INTEGRATIONS: ReadonlyMap<string, Integration> = new Map(
  Object.entries({ http_call, enrich, publish_kafka }),
);
