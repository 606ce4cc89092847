import { ApiError } from '../../kube/client/api-error.ts';
import { retryClusterOutages } from '../../kube/client/outages.ts';
import type { Writer } from '../../kube/client/writer.ts';
import { KINDS, type Kind } from '../../kube/kinds.ts';
import { type Manifest, mergedAt } from '../../kube/manifests/manifest.ts';
import { ownerOf as controllerOf, type KubeObject, objectKey } from '../../kube/objects.ts';
import { Failure, unless } from '../../lib/errors.ts';
import { backoff, retry } from '../../lib/retry.ts';
import { backgroundContext } from '../access/audited-mutation.ts';
import { waitOnMirrors } from '../runs/mirror-wait.ts';
import { hasFinished } from '../workloads/pod-status.ts';
import type { Pod } from '../workloads/workloads.ts';
import type { Write } from './change.ts';
import { DEPLOY_LABEL, type DeployTarget, type Item, isClaim, isJob } from './deploy.ts';
import { desired, isOwnedBy, ownerOf } from './desired.ts';
import { type Found, findItem } from './find.ts';
import { isImmutable, isSchemaMismatch, withItemErrors } from './item-errors.ts';

/** An item that the caller may write, with the body to send. */
export interface Prepared extends Found {
  writer: Writer;
  body: Manifest;
  /** The `Write` to report if nothing is sent. */
  unchanged: Write;
}

/** Not the manager of the gateway's other writes, so that an apply removes only what an apply has set. */
export const APPLY = { fieldManager: 'fairlead-deploy', force: true };
export const CREATE = { fieldManager: APPLY.fieldManager, fieldValidation: 'Strict' };
/** No object has this resourceVersion, and the server ignores it for one that it creates. */
const ABSENT = '1';
const ATTEMPTS = 7;

export function writerOf({ client, namespace }: Pick<DeployTarget, 'client' | 'namespace'>, kind: Kind): Writer {
  return client.writer(backgroundContext(client.caller), kind, namespace);
}

export async function prepare(target: DeployTarget, item: Item): Promise<Prepared> {
  const found = await findItem(target.client, target.namespace, item, target.items);
  const { kind, live } = found;
  const owner = live && ownerOf(live);
  if (owner && !isOwnedBy(target, live) && !isClaim(live)) {
    throw new Failure('CONFLICT', `it belongs to deploy "${owner}". To hand it over, remove its label ${DEPLOY_LABEL}`);
  }
  if (live?.metadata.deletionTimestamp && item.runs?.type !== 'JOB') {
    throw new Failure('CONFLICT', 'it is being deleted: deploy again once it has gone');
  }
  const unchanged = { kind, name: item.manifest.metadata.name, before: live, after: live };
  return { ...found, writer: writerOf(target, kind), body: desired(item, kind.namespaced, live, target), unchanged };
}

/** Applies an item only over the object that was looked at, so that neither its owner nor its replicas can have changed. */
export function apply(target: DeployTarget, item: Item, signal: AbortSignal): Promise<Write> {
  let [isReplacement, mayRetry] = [false, false];
  const attempt = async (): Promise<Write> => {
    mayRetry = false;
    signal.throwIfAborted();
    const { live, writer, body, unchanged, definition } = await prepare(target, item);
    if (live && isClaim(live)) return unchanged;
    const sent = mergedAt(body, ['metadata'], { resourceVersion: live?.metadata.resourceVersion ?? ABSENT });
    try {
      return { ...unchanged, after: await writer.patch(unchanged.name, 'apply', sent, APPLY), sent, isReplacement };
    } catch (error) {
      const isOutdatedJob = live !== undefined && isJob(live) && isImmutable(error);
      if (isOutdatedJob) await removeJob(target, unchanged.name, live, signal);
      isReplacement ||= isOutdatedJob;
      mayRetry = isOutdatedJob || isTransient(error, definition !== undefined);
      throw error;
    }
  };
  const options = { when: () => mayRetry, signal, maxAttempts: ATTEMPTS, pauseMs: (n: number) => backoff(n - 2) };
  return withItemErrors(item, () => retryClusterOutages(signal, () => retry(attempt, options)));
}

/**
 * Whether an apply's error may go away. Besides a conflict, it takes a moment until a changed CRD is served, a webhook
 * answers, or a new namespace has its service account.
 */
function isTransient(error: unknown, isOfOwnKind: boolean): boolean {
  if (!(error instanceof ApiError)) return false;
  const isEarly =
    (error.status === 500 && !isSchemaMismatch(error)) || /serviceaccount "[^"]+" not found/.test(error.message);
  return error.status === 409 || isOfOwnKind || isEarly;
}

/** Resolves once no Job has the name, and no pod of one that had it is still running. */
export async function removeJob(
  target: DeployTarget,
  name: string,
  job: KubeObject | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { client, namespace } = target;
  if (job) await unless(writerOf(target, KINDS.Job).delete(name, { uid: job.metadata.uid }), 'NOT_FOUND');
  const isLeft = (pod: Pod) =>
    controllerOf(pod)?.kind === 'Job' && controllerOf(pod)?.name === name && !hasFinished(pod);
  await waitOnMirrors(client, { kinds: [KINDS.Job, KINDS.Pod], namespace }, signal, async () => {
    const [jobs, pods] = await Promise.all([
      client.store(KINDS.Job, namespace),
      client.store<Pod>(KINDS.Pod, namespace),
    ]);
    const isThere = job !== undefined && jobs.get(objectKey(namespace, name))?.metadata.uid === job.metadata.uid;
    return isThere || [...pods.values(namespace)].some(isLeft) ? undefined : true;
  });
}
