export type Tone = 'good' | 'busy' | 'warning' | 'bad' | 'neutral';

const TONES: Partial<Record<string, Tone>> = {
  HEALTHY: 'good',
  LIVE: 'good',
  SUCCEEDED: 'good',
  CONNECTED: 'good',
  CREATED: 'good',
  PROGRESSING: 'busy',
  SYNCING: 'busy',
  RUNNING: 'busy',
  CONFIGURED: 'busy',
  STALE: 'warning',
  UNKNOWN: 'warning',
  AWAITING_APPROVAL: 'warning',
  RECREATED: 'warning',
  DEGRADED: 'bad',
  FAILING: 'bad',
  FAILED: 'bad',
  DELETED: 'bad',
  UNREACHABLE: 'bad',
  UNAUTHORIZED: 'bad',
};

export const toneOf = (state: string): Tone => TONES[state] ?? 'neutral';

/** `state` is a value of one of the API's enums, such as AWAITING_APPROVAL. */
export function Badge({ state }: { state: string | undefined }) {
  if (!state) return null;
  return (
    <span className="badge" data-tone={toneOf(state)}>
      {state.charAt(0) + state.slice(1).toLowerCase().replaceAll('_', ' ')}
    </span>
  );
}
