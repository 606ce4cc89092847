import { applyObject } from '../../kube/apply/apply-object.ts';
import { ApiError } from '../../kube/client/api-error.ts';
import { retryClusterOutages } from '../../kube/client/outages.ts';
import type { Writer } from '../../kube/client/writer.ts';
import { KINDS, type Kind } from '../../kube/kinds.ts';
import type { Manifest } from '../../kube/manifests/manifest.ts';
import { type KubeObject, ownerOf, valueAt } from '../../kube/objects.ts';
import { Failure, unless } from '../../lib/errors.ts';
import { backoff, retry } from '../../lib/retry.ts';
import { backgroundContext } from '../access/audited-mutation.ts';
import { waitOnMirrors } from '../runs/mirror-wait.ts';
import { hasFinished } from '../workloads/pod-status.ts';
import type { Pod } from '../workloads/workloads.ts';
import { changeOf, type Write } from '../writes/change.ts';
import { DEPLOY_LABEL, owningDeploy } from '../writes/deploy-labels.ts';
import { isImmutable, isSchemaMismatch, withWriteErrors } from '../writes/errors.ts';
import { growClaim } from './claim.ts';
import { type DeployName, type DeployTarget, type Item, isClaim, isJob } from './deploy.ts';
import { desired, isOwnedBy } from './desired.ts';
import type { Found } from './find.ts';
import { namespaceOf, referenceTo } from './namespaces.ts';
import { findWritable } from './permission.ts';
import { hasLeftPlan, plannedWrite, stalePlan } from './plan.ts';

/** An item that the caller may write, with the body to send. */
export interface Prepared extends Found {
  writer: Writer;
  body: Manifest;
  /** The `Write` to report if nothing is sent. */
  unchanged: Write;
}

/** Not the manager of the gateway's other writes, so that an apply removes only what an apply has set. */
export const FIELD_MANAGER = 'fairlead-deploy';
export const CREATE = { fieldManager: FIELD_MANAGER, fieldValidation: 'Strict' };
/** How many items are looked up, tried or applied together. */
export const AT_ONCE = 16;
const ATTEMPTS = 7;

export function writerOf({ client, namespace }: Pick<DeployTarget, 'client' | 'namespace'>, kind: Kind): Writer {
  return client.writer(backgroundContext(client.caller), kind, namespace);
}

export async function prepare(target: DeployTarget, item: Item): Promise<Prepared> {
  const { manifest } = item;
  const { client } = target;
  const found = await findWritable(client, target, item, target.items);
  const { kind, live } = found;
  if (live && !isClaim(live)) requireNotOthers(target, live);
  if (live?.metadata.deletionTimestamp && item.runs?.type !== 'JOB') {
    throw new Failure('CONFLICT', 'it is being deleted: deploy again once it has gone');
  }
  const writer = writerOf({ client, namespace: namespaceOf(target, manifest) }, kind);
  const body = desired(item, kind.namespaced, live, target);
  const [stated, kept] = [manifest, body].map((each) => valueAt(each, ['spec', 'replicas']) ?? undefined);
  if (stated !== undefined && stated !== kept)
    writer.warnings.add(`it has an autoscaler, so its replicas are not set to ${stated}`);
  const { name, namespace } = referenceTo(target, manifest);
  return { ...found, writer, body, unchanged: { kind, name, namespace, before: live, after: live } };
}

function requireNotOthers(deploy: DeployName, live: KubeObject): void {
  const owner = owningDeploy(live);
  if (!owner || isOwnedBy(deploy, live)) return;
  // The readers of the object's namespace see this, and need not be readers of its owner's.
  const { namespace } = live.metadata;
  const who = !namespace || owner.startsWith(`${namespace}/`) ? `deploy "${owner}"` : 'a deploy of another namespace';
  throw new Failure('CONFLICT', `it belongs to ${who}. To hand it over, remove its label ${DEPLOY_LABEL}`);
}

/** Sends a prepared item, or with `dryRun` tries it. */
export async function send(target: DeployTarget, item: Item, prepared: Prepared, dryRun?: 'All'): Promise<Write> {
  const { live, writer, body, unchanged } = prepared;
  const options = { fieldManager: FIELD_MANAGER, dryRun };
  const after = await (live && isClaim(live)
    ? growClaim(writer, live, item.manifest, { ...options, isOthers: !!owningDeploy(live) && !isOwnedBy(target, live) })
    : applyObject(writer, live, body, options));
  return { ...unchanged, after, sent: body, warnings: [...writer.warnings] };
}

/**
 * Applies an item only over the object that was looked at, so that neither its owner nor its replicas can have changed.
 * The first attempt uses `early`, if it is given.
 */
export function apply(target: DeployTarget, item: Item, signal: AbortSignal, early?: Prepared): Promise<Write> {
  const unused = early ? [early] : [];
  let [isReplacement, mayRetry] = [false, false];
  const attempt = async (): Promise<Write> => {
    mayRetry = false;
    signal.throwIfAborted();
    const prepared = unused.pop() ?? (await prepare(target, item));
    const { live, definition } = prepared;
    try {
      await requireApproved(target, item, prepared);
      return { ...(await send(target, item, prepared)), isReplacement };
    } catch (error) {
      const isOutdatedJob = live !== undefined && isJob(live) && isImmutable(error);
      if (isOutdatedJob) await removeJob(target, item.manifest, live, signal);
      isReplacement ||= isOutdatedJob;
      mayRetry = isOutdatedJob || isTransient(error, definition !== undefined);
      throw error;
    }
  };
  const options = { when: () => mayRetry, signal, maxAttempts: ATTEMPTS, pauseMs: (n: number) => backoff(n - 2) };
  return withWriteErrors(item, () => retryClusterOutages(signal, () => retry(attempt, options)));
}

/** Earlier steps may take long, so each object is compared with the plan again as its turn comes. */
async function requireApproved(target: DeployTarget, item: Item, prepared: Prepared): Promise<void> {
  if (!target.plan) return;
  const present = plannedWrite(item, prepared);
  if (!hasLeftPlan(target.plan, present)) return;
  // After a crash, the change may be this run's own write.
  const tried = await send(target, item, prepared, 'All').catch((error) => {
    throw isImmutable(error) ? stalePlan(present) : error;
  });
  if (changeOf(tried, false).action !== 'UNCHANGED') throw stalePlan(present);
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
  manifest: Manifest,
  job: KubeObject | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { client } = target;
  const [namespace, { name }] = [namespaceOf(target, manifest), manifest.metadata];
  if (job)
    await unless(writerOf({ client, namespace }, KINDS.Job).delete(name, { uid: job.metadata.uid }), 'NOT_FOUND');
  const isLeft = (pod: Pod) => ownerOf(pod)?.kind === 'Job' && ownerOf(pod)?.name === name && !hasFinished(pod);
  await waitOnMirrors(client, signal, async ({ reader }) => {
    const [now, pods] = await Promise.all([
      reader.get(KINDS.Job, namespace, name),
      reader.list<Pod>(KINDS.Pod, { namespace }),
    ]);
    const isThere = job !== undefined && now?.metadata.uid === job.metadata.uid;
    return isThere || [...pods.values()].some(isLeft) ? undefined : true;
  });
}
