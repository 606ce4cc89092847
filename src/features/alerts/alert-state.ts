/** What is known of an object that matches a rule, or has lately. */
export interface AlertState {
  isFiring: boolean;
  /** When it began to match. */
  since: number;
  /** When it last matched, or may have. */
  matchedAt: number;
  /** Since when it has neither matched nor been between crashes. */
  clearSince?: number;
}

/** BETWEEN_CRASHES does not match, but a container of it has crashed too lately to be trusted. */
export type Observation = 'MATCHES' | 'BETWEEN_CRASHES' | 'CLEAR' | 'UNKNOWN';

export interface Transition {
  /** Undefined once the object can be forgotten. */
  state?: AlertState;
  event?: 'FIRE' | 'RESOLVE';
}

/** The kubelet takes a container that has run for this long to have left its crash loop. */
export const MAX_CRASH_HOLD_MS = 600_000;

/** One object's next state. An object fires only while it matches, so a single crash does not fire however long it is held. */
export function step(
  state: AlertState | undefined,
  observation: Observation,
  now: number,
  { forMs, settleMs }: { forMs: number; settleMs: number },
): Transition {
  if (observation === 'MATCHES') {
    const { since = now, isFiring = false } = state ?? {};
    const fires = !isFiring && now - since >= forMs;
    return { state: { isFiring: isFiring || fires, since, matchedAt: now }, event: fires ? 'FIRE' : undefined };
  }
  if (!state) return {};
  if (observation === 'UNKNOWN') return { state: { ...state, matchedAt: now, clearSince: undefined } };
  if (observation === 'BETWEEN_CRASHES' && now - state.matchedAt < MAX_CRASH_HOLD_MS)
    return { state: { ...state, clearSince: undefined } };
  if (!state.isFiring) return {};
  const { clearSince = now } = state;
  return now - clearSince >= settleMs ? { event: 'RESOLVE' } : { state: { ...state, clearSince } };
}
