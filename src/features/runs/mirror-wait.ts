import { Dependencies } from '../../data/dependencies.ts';
import { isClusterOutage } from '../../kube/client/outages.ts';
import { failedWith } from '../../lib/errors.ts';
import { sleep, Wakeup } from '../../lib/wait.ts';
import type { ClusterClient } from '../clusters/cluster.ts';

/** `look` is also called this often, since a grace period can expire. */
const POLL_MS = 1000;
/** The least time between two looks at a busy namespace. */
const PAUSE_MS = 25;

/**
 * Calls `look` at once, whenever something has changed that it read through the client it was given, and every second,
 * until it gives a value. While the cluster is out of reach nothing is concluded. When `signal` aborts, its reason is thrown.
 */
export async function waitOnMirrors<T>(
  { cluster, caller }: ClusterClient,
  signal: AbortSignal,
  look: (client: ClusterClient) => Promise<T | undefined>,
): Promise<T> {
  const wakeup = new Wakeup();
  let hasChanges = false;
  let held: Dependencies | undefined;
  try {
    for (;;) {
      signal.throwIfAborted();
      hasChanges = false;
      const dependencies = new Dependencies(() => {
        hasChanges = true;
        wakeup.wake();
      });
      const found = await look(cluster.for({ ...caller, dependencies }))
        .catch((error) => {
          if (!isClusterOutage(error) && !(dependencies.isStale && failedWith(error, 'UNAVAILABLE'))) throw error;
          return undefined;
        })
        .finally(() => {
          // Only now, so that the mirrors are never without a holder.
          held?.close();
          held = dependencies;
        });
      if (found !== undefined) return found;
      await wakeup.until(() => hasChanges, signal, POLL_MS);
      await sleep(PAUSE_MS, signal);
    }
  } finally {
    held?.close();
  }
}
