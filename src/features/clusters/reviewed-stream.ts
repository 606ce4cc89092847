import { isDeepStrictEqual } from 'node:util';
import { Dependencies } from '../../data/dependencies.ts';
import { coalesced } from '../../lib/coalesce.ts';
import { Failure } from '../../lib/errors.ts';
import { Feed } from '../../lib/feed.ts';
import { mapIterator } from '../../lib/map-iterator.ts';
import { Switchable } from '../../lib/switchable.ts';
import type { ClusterClient } from './cluster.ts';

/**
 * Opens a stream that ends when the cluster's RBAC no longer allows just what it did at first. `check` fails if the stream
 * is forbidden, and otherwise says what is allowed. For a caller whom RBAC does not apply to, it is never called.
 */
export async function whileAllowed<T>(
  { cluster, caller, rbac }: ClusterClient,
  check: (client: ClusterClient) => Promise<unknown>,
  open: () => Promise<AsyncIterableIterator<T>>,
): Promise<AsyncIterableIterator<T>> {
  if (!rbac) return open();
  let [held, hasEnded]: [Dependencies | undefined, boolean] = [undefined, false];
  let stream: Switchable<T> | undefined;
  const look = async () => {
    const dependencies = new Dependencies(() => stream && void recheck());
    try {
      return await check(cluster.for({ ...caller, dependencies }));
    } finally {
      held?.close();
      held = dependencies;
      if (hasEnded) held.close();
    }
  };
  const recheck = coalesced(async () => {
    try {
      if (isDeepStrictEqual(await look(), allowed)) return;
      throw new Failure('UNAUTHENTICATED', "what the cluster's RBAC lets you read has changed: subscribe again");
    } catch (error) {
      stream?.fail(error);
    }
  });
  const end = () => {
    hasEnded = true;
    held?.close();
  };
  const endWith = (error: unknown): never => {
    end();
    throw error;
  };
  const allowed = await look().catch(endWith);
  // A batch waits for any review that is under way, so nothing is sent after a change on the strength of an old answer.
  const checked = mapIterator(await open().catch(endWith), (batch) => recheck().then(() => batch));
  stream = new Switchable(checked, end);
  void recheck();
  return stream;
}

/** The same for work that is no stream. It fails if `check` does now, and aborts `work` if it does later. */
export async function abortWhenForbidden(
  client: ClusterClient,
  check: (client: ClusterClient) => Promise<unknown>,
  work: AbortController,
): Promise<void> {
  const idle = await whileAllowed(client, check, async () => new Feed<never>({ onEnd: () => undefined }));
  const stop = () => void idle.return?.();
  idle.next().catch((error) => work.abort(error));
  if (work.signal.aborted) stop();
  else work.signal.addEventListener('abort', stop);
}
