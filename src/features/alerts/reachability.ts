import { sleep } from '../../lib/wait.ts';
import type { LeaderTerm } from '../clusters/leader-term.ts';
import type { AlertRepository } from './repository.ts';

export interface ReachabilityDependencies {
  repository: AlertRepository;
  timings: { probeMs: number; unreachableMs: number };
}

/** Reports a cluster that stays out of reach, and its return, until the term ends. */
export async function monitorReachability(
  { repository, timings }: ReachabilityDependencies,
  term: LeaderTerm,
): Promise<void> {
  const { cluster } = term.client;
  let failingSince: Date | undefined;
  /** What this term last stored. An earlier leader may have left either, and storing the same again writes no entry. */
  let stored: 'reachable' | 'unreachable' | undefined;

  async function check(): Promise<void> {
    const status = cluster.isInTouch ? undefined : await cluster.status();
    if (!term.isLeader()) return;
    if (!status || status.state === 'CONNECTED') {
      failingSince = undefined;
      if (stored !== 'reachable') await store('reachable', () => repository.endOutage(cluster.record));
      return;
    }
    const since = failingSince ?? new Date();
    failingSince = since;
    if (stored !== 'unreachable' && Date.now() - since.getTime() >= timings.unreachableMs)
      await store('unreachable', () => repository.beginOutage(cluster.record, { ...status, since }));
  }

  async function store(state: typeof stored, write: () => Promise<void>): Promise<void> {
    // A write that fails may have been made all the same.
    stored = undefined;
    await write();
    stored = state;
  }

  for (await sleep(timings.probeMs, term.signal); term.isLeader(); await sleep(timings.probeMs, term.signal))
    await check().catch(
      (err) => term.isLeader() && term.log.warn({ err }, 'could not store whether a cluster is in reach'),
    );
}
