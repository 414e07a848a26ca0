import type { Pace } from '../../../engine/loop/admission';
import { outageIn, type Healths } from '../../../engine/loop/health';
import { HEALTH_MEMO, HELD_BY_MEMO, HELD_MEMO } from '../../../protocol/control';
import type { Progress } from '../../../protocol/loop';
import type { Tries } from '../../../protocol/tries';
import type { Waiting } from '../types';
import { decode, type Description } from './events';

type Limit = Partial<Pick<Pace, 'heldUntil' | 'heldBy'>>;

/** What holds back the requests of a run's own nodes, or of an outermost loop. Of several, the one that ends last. */
export function waitingIn({
  workflowExecutionInfo: info,
  pendingActivities,
}: Description): Waiting | undefined {
  const now = Date.now();
  const memo = <T>(name: string): T | undefined => {
    const payload = info!.memo?.fields?.[name];
    return payload && decode<T>({ payloads: [payload] });
  };
  const limits: Limit[] = [{ heldUntil: memo(HELD_MEMO), heldBy: memo(HELD_BY_MEMO) }];
  for (const { activityType, heartbeatDetails } of pendingActivities ?? []) {
    if (activityType?.name !== 'runChunk' && activityType?.name !== 'runNode') continue;
    const { checkpoint, hold } = decode<Partial<Progress & Tries>>(heartbeatDetails) ?? {};
    limits.push(checkpoint?.pace ?? { heldUntil: hold?.until, heldBy: hold?.by });
  }
  const holds = limits.map(({ heldUntil = 0, heldBy }) => ({
    reason: `${serverOf(heldBy)} is at its limit`,
    until: heldUntil,
  }));
  for (const health of Object.values(memo<Healths>(HEALTH_MEMO) ?? {})) {
    const outage = outageIn(health, now);
    if (outage) holds.push({ reason: `${serverOf(outage.node)} is down`, until: outage.until });
  }
  const { reason, until } = holds.reduce((a, b) => (b.until > a.until ? b : a));
  return until > now && !info!.closeTime ? { reason, until: new Date(until).toISOString() } : undefined;
}

function serverOf(node: string | undefined): string {
  return node === undefined ? 'a server' : `the server of "${node}"`;
}
