import type { Reflector } from '../../kube/cache/reflector.ts';
import { isClusterOutage } from '../../kube/client/outages.ts';
import type { Kind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { withChildSignal } from '../../lib/abortable.ts';
import { sleep, Wakeup } from '../../lib/wait.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { NamespaceScope } from '../clusters/scoped-client.ts';

/** `look` is also called this often, since a grace period can expire and Events are not watched. */
const POLL_MS = 1000;
/** The least time between two looks at a busy namespace. */
const PAUSE_MS = 25;

/**
 * Calls `look` at once, after each change to `kinds` in `namespace`, and every second, until it gives a value. It should
 * read through `client.store` or `findResource`, which then cost no request. While the cluster is out of reach nothing is
 * concluded. When `signal` aborts, its reason is thrown.
 */
export function waitOnMirrors<T>(
  client: ClusterClient,
  { kinds, namespace }: { kinds: Kind[]; namespace: NamespaceScope },
  signal: AbortSignal,
  look: () => Promise<T | undefined>,
): Promise<T> {
  return withChildSignal(signal, async ({ signal: waiting }) => {
    const wakeup = new Wakeup();
    let hasChanges = false;
    const wake = () => {
      hasChanges = true;
      wakeup.wake();
    };
    const changed = ({ metadata }: KubeObject) => {
      if (namespace === undefined || (metadata.namespace ?? namespace) === namespace) wake();
    };
    const mirrors: Reflector[] = [];
    for (const kind of kinds) {
      const { reflector, release } = await client.acquire(kind, namespace);
      if (waiting.aborted) release();
      signal.throwIfAborted();
      waiting.addEventListener('abort', reflector.observe({ changed, stateChanged: wake }));
      waiting.addEventListener('abort', release);
      mirrors.push(reflector);
    }
    for (;;) {
      hasChanges = false;
      const ended = mirrors.find(({ state }) => state === 'ended');
      if (ended) throw ended.failure;
      const found = mirrors.every(({ state }) => state === 'live') ? await look().catch(unlessOutage) : undefined;
      if (found !== undefined) return found;
      await wakeup.until(() => hasChanges, signal, POLL_MS);
      await sleep(PAUSE_MS, signal);
      signal.throwIfAborted();
    }
  });
}

function unlessOutage(error: unknown): undefined {
  if (!isClusterOutage(error)) throw error;
}
