import { KINDS } from '../../kube/kinds.ts';
import { type Manifest, withAt } from '../../kube/manifests/manifest.ts';
import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { unless } from '../../lib/errors.ts';
import { findResource } from '../resources/find.ts';
import { MISSING_KIND_MS } from '../resources/relations.ts';
import type { Resource } from '../resources/resource.ts';
import { type Change, changeOf, diffOf, shown } from '../writes/change.ts';
import { type AppliedObjects, appliedBy, withDigests } from './applied-objects.ts';
import { listAutoscalers, scaleTargetOf } from './autoscalers.ts';
import { type Applied, baselineOf, comparable } from './baseline.ts';
import { contentsOf, type Reading } from './contents.ts';
import { type DeployRun, isJob } from './deploy.ts';
import type { Deploy } from './deploy-reader.ts';
import { keyIn, namespaceOf, referenceKey, referenceTo, unlessOwn } from './namespaces.ts';

const SIDES = ['deployed', 'live'] as const;
const REPLICAS = ['spec', 'replicas'];

/** A mirror has no Secret's values, so each version of one is fetched once. Only their digests are kept. */
const SECRETS = new WeakMap<KubeObject, Promise<Manifest | undefined>>();

/** What has been changed or deleted since a run of the deploy applied it. Undefined if no run has succeeded. */
export async function driftOf(reading: Reading, deploy: Deploy): Promise<Change[] | undefined> {
  const { hasCurrent, expected, set } = await contentsOf(reading, deploy);
  if (!hasCurrent) return undefined;
  const found = new Map(set.found.map((resource) => [referenceKey(referenceTo(deploy, resource.object)), resource]));
  const missing = new Set(
    set.missing.map((each) => referenceKey({ ...each, namespace: unlessOwn(deploy, each.namespace) })),
  );
  const byRun = new Map<DeployRun, AppliedObjects>();
  const drift: Change[] = [];
  for (const [key, { change, run }] of expected) {
    const unseal = () => reading.budget.request(() => reading.deployReader.unseal(run));
    const ofRun = byRun.get(run) ?? (await appliedBy(run, unseal));
    byRun.set(run, ofRun);
    const [applied, resource] = [ofRun.objects[key], found.get(key)];
    // A namespace that the run only had to create has no manifest. A Job runs once, and may be deleted then.
    if (!applied || isJob(applied.manifest)) continue;
    await reading.budget.nextTurn();
    if (missing.has(key) || resource?.object.metadata.deletionTimestamp) {
      const diff = diffOf(`${change.kind}/${change.name}`, shown(applied.manifest), undefined, SIDES);
      drift.push({ ...change, action: 'DELETED', diff });
    } else if (resource) drift.push(...(await changesTo(reading, deploy, resource, applied, ofRun)));
  }
  return drift;
}

async function changesTo(
  reading: Reading,
  deploy: Deploy,
  resource: Resource,
  applied: Applied,
  { autoscaled }: AppliedObjects,
) {
  const object = await asApplied(reading, resource, applied.manifest);
  if (!object) return [];
  const live = comparable(object);
  let baseline = baselineOf(applied, live);
  const replicas = valueAt(live, REPLICAS);
  if (replicas !== valueAt(baseline, REPLICAS)) {
    const namespace = namespaceOf(deploy, resource.object);
    const key = keyIn(deploy, namespace, `${live.kind}/${live.metadata.name}`);
    const isScaled = async () =>
      (await listAutoscalers(deploy.cluster.for(reading.caller), namespace)).some(
        (each) => scaleTargetOf(deploy, each) === key,
      );
    // A deploy keeps a count that its manifest does not state, or that an autoscaler sets.
    const isUnstated = (valueAt(applied.manifest, REPLICAS) ?? undefined) === undefined;
    if (isUnstated || autoscaled.includes(key) || (await isScaled())) baseline = withAt(baseline, REPLICAS, replicas);
  }
  const write = {
    ...referenceTo(deploy, resource.object),
    kind: resource.kind,
    before: comparable(baseline),
    after: live,
    sent: live,
  };
  const change = changeOf(write, true, SIDES);
  return change.action === 'UNCHANGED' ? [] : [change];
}

/** The object in the manifest's version, if that is still served, and a Secret with the digests of its values. */
async function asApplied({ caller, budget }: Reading, { cluster, kind, object }: Resource, manifest: Manifest) {
  const client = cluster.for(caller);
  const { namespace, name } = object.metadata;
  if (kind === KINDS.Secret) {
    const fetch = async () => {
      const secret = await unless(client.collection(kind, namespace).getUntrimmed(name), 'NOT_FOUND');
      return secret && withDigests(secret);
    };
    const fetching = SECRETS.get(object) ?? budget.request(fetch);
    SECRETS.set(object, fetching);
    fetching.catch(() => SECRETS.delete(object));
    return fetching;
  }
  if (object.apiVersion === manifest.apiVersion) return object;
  const older = await client.findKind(
    `${kind.plural}.${manifest.apiVersion.split('/').at(-1)}.${kind.group}`,
    MISSING_KIND_MS,
  );
  return older && (await findResource(client, older, { namespace, name }))?.object;
}
