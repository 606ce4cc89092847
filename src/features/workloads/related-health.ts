import type { V1PersistentVolumeClaim, V1StorageClass } from '@kubernetes/client-node';
import { KINDS, OTHER_KINDS } from '../../kube/kinds.ts';
import type { Stored } from '../../kube/objects.ts';
import { unless } from '../../lib/errors.ts';
import type { Caller } from '../access/caller.ts';
import type { Resource } from '../resources/resource.ts';
import { blocks, newest } from './diagnosis.ts';
import { healthOf } from './health.ts';
import { degraded, type Health, UNOBSERVED } from './health-state.ts';
import { newPodsOf } from './new-pods.ts';
import { hasFinished } from './pod-status.ts';
import { byAge, eventsOf, problemsOfWorkload } from './problems.ts';
import { ownedBy } from './relations.ts';
import { wasStopped } from './stop-mark.ts';
import { endOf, isWorkload, replicasOf, type Workload, type WorkloadOf } from './workloads.ts';

type Claim = Stored<V1PersistentVolumeClaim>;
/** Reads an object's relations, and gives the health that replaces its own, if any does. */
type Correction = (caller: Caller) => Promise<Health | undefined>;

/** An object's health as the API gives it: its own, corrected by what its pods, Jobs or storage class say. */
export function healthOfResource(caller: Caller, resource: Resource): Health | undefined | Promise<Health | undefined> {
  const own = healthOf(resource.object);
  const correction = correctionFor(resource, own);
  return correction ? unless(correction(caller), 'FORBIDDEN').then((health) => health ?? own) : own;
}

/** Undefined if the object's own health stands whatever its relations are, as that of most objects does. */
export function correctionFor(resource: Resource, own: Health | undefined): Correction | undefined {
  const { object } = resource;
  if (!own || own === UNOBSERVED || object.metadata.deletionTimestamp) return undefined;
  if (object.kind === 'PersistentVolumeClaim' && object.apiVersion === 'v1') {
    return own.state === 'PROGRESSING' ? (caller) => unusedClaimHealth(caller, resource) : undefined;
  }
  if (!isWorkload(resource)) return undefined;
  if (resource.object.kind === 'CronJob') {
    const [cronJob, isRunning] = [resource.object, !!resource.object.status?.active?.length];
    const mayBeFailing = isRunning && own.state !== 'SUSPENDED';
    return mayBeFailing ? (caller) => runningCronJobHealth(caller, { ...resource, object: cronJob }) : undefined;
  }
  const { desired = 0, ready = 0 } = replicasOf(resource.object);
  const isWaiting = own.state === 'PROGRESSING' || (own.state === 'SUSPENDED' && object.kind === 'Deployment');
  return isWaiting && ready < desired && !wasStopped(object) ? (caller) => stuckHealth(caller, resource) : undefined;
}

async function stuckHealth(caller: Caller, workload: Resource<Workload>): Promise<Health | undefined> {
  const isNew = await newPodsOf(caller, workload);
  const blocker = (await problemsOfWorkload(caller, workload, (pod) => isNew(pod) && !hasFinished(pod))).find(blocks);
  return blocker && degraded(blocker.message);
}

/** While a Job runs, a CronJob's status no longer shows how the one before it ended. */
async function runningCronJobHealth(caller: Caller, cronJob: Resource<WorkloadOf<'CronJob'>>) {
  const jobs = (await ownedBy<WorkloadOf<'Job'>>(caller, cronJob, KINDS.Job)).sort(byAge);
  const [lastEnd] = jobs.flatMap(({ object }) => endOf(object) ?? []);
  // The Jobs that have succeeded since may have been deleted.
  const isSinceSuccess = (lastEnd?.lastTransitionTime ?? '') >= (cronJob.object.status?.lastSuccessfulTime ?? '');
  if (lastEnd?.type === 'Failed' && isSinceSuccess) return degraded('its last Job that ended did not succeed');
  const running = jobs.filter(({ object }) => !endOf(object));
  const healths = await Promise.all(running.map((job) => healthOfResource(caller, job)));
  return healths.find((health) => health?.state === 'DEGRADED');
}

/** A key for some namespaces cannot see the storage class, so the claim's newest Event may say it instead. */
async function unusedClaimHealth(caller: Caller, claim: Resource<Claim>): Promise<Health | undefined> {
  const { metadata, spec } = claim.object;
  if (spec?.volumeName || metadata.annotations?.['volume.kubernetes.io/selected-node']) return undefined;
  const { reader } = claim.cluster.for(caller);
  const reading = reader.get<Stored<V1StorageClass>>(OTHER_KINDS.StorageClass, undefined, spec?.storageClassName ?? '');
  const mode =
    (await unless(reading, 'FORBIDDEN'))?.volumeBindingMode ??
    newest(await eventsOf(caller, claim), 'WaitForFirstConsumer', 'WaitForPodScheduled', 'ProvisioningFailed')?.reason;
  return mode === 'WaitForFirstConsumer' ? { state: 'HEALTHY', message: 'it waits for its first pod' } : undefined;
}
