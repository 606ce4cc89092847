import type { SourceStatus } from '../../db/tables/pull-secrets.ts';
import { compareText } from '../../lib/listing.ts';

export interface StatusInput {
  /** Why a mirror that the policy needs is not live. */
  outage: string | undefined;
  /** Whether every source and namespace has been tried since the last change. */
  isSettled: boolean;
  sources: SourceStatus[];
  hasLogin: boolean;
  /** Each namespace that has failed, and why. */
  failures: [string, string][];
}

export interface PolicyState {
  state: 'READY' | 'FAILED';
  reason: string | null;
}

/** The policy's state. Undefined while work is under way, when the stored state stands. */
export function policyState({ outage, isSettled, sources, hasLogin, failures }: StatusInput): PolicyState | undefined {
  if (outage) return { state: 'FAILED', reason: outage };
  if (!isSettled) return undefined;
  const faults = [
    summary(
      'source',
      sources.flatMap(({ name, error }) => (error === null ? [] : [[name, error]])),
    ),
    summary(
      'namespace',
      failures.toSorted(([a], [b]) => compareText(a, b)),
    ),
  ];
  const reason = faults.flat().join('; ') || (hasLogin ? null : 'it has no source with a login');
  return { state: reason === null ? 'READY' : 'FAILED', reason };
}

function summary(noun: string, [first, ...others]: [string, string][]): string[] {
  return first ? [`${noun} "${first[0]}"${others.length > 0 ? ` (and ${others.length} more)` : ''}: ${first[1]}`] : [];
}
