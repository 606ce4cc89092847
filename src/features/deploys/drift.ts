import { LRUCache } from 'lru-cache';
import { KINDS } from '../../kube/kinds.ts';
import { isFields, type Manifest, typeOf, withAt, withoutAt } from '../../kube/manifests/manifest.ts';
import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { digest } from '../../lib/digest.ts';
import { unless } from '../../lib/errors.ts';
import { heapSize } from '../../lib/size.ts';
import { findResource } from '../resources/find.ts';
import { MISSING_KIND_MS } from '../resources/relations.ts';
import type { Resource } from '../resources/resource.ts';
import { type Applied, baselineOf, comparable } from './baseline.ts';
import { changeOf, diffOf, SECRET_MAPS, shown } from './change.ts';
import { contentsOf, type Reading } from './contents.ts';
import { type DeployChange, type DeployRun, isJob, itemsOf } from './deploy.ts';
import type { Deploy } from './deploy-reader.ts';
import { keyIn, keyOf, namespaceOf, referenceTo, unlessOwn } from './namespaces.ts';
import { listAutoscalers, scaleTargetOf } from './preflight.ts';

/** What one run applied, by `keyOf`, and what had an autoscaler then. */
interface Revision {
  objects: Record<string, Applied>;
  autoscaled: string[];
}

const SIDES = ['deployed', 'live'] as const;
const REPLICAS = ['spec', 'replicas'];

// Neither cache holds a Secret's values, only their digests.
/** By the id of a run that has ended, so that a live query does not unseal it at every change. */
const REVISIONS = new LRUCache<string, Revision>({ maxSize: 32 * 2 ** 20, sizeCalculation: (each) => heapSize(each) });
/** A mirror has no Secret's values, so each version of one is fetched once. */
const SECRETS = new WeakMap<KubeObject, Promise<Manifest | undefined>>();

/** What has been changed or deleted since a run of the deploy applied it. Undefined if no run has succeeded. */
export async function driftOf(reading: Reading, deploy: Deploy): Promise<DeployChange[] | undefined> {
  const { hasCurrent, expected, set } = await contentsOf(reading, deploy);
  if (!hasCurrent) return undefined;
  const found = new Map(set.found.map((resource) => [keyOf(referenceTo(deploy, resource.object)), resource]));
  const missing = new Set(set.missing.map((each) => keyOf({ ...each, namespace: unlessOwn(deploy, each.namespace) })));
  const revisions = new Map<DeployRun, Revision>();
  const drift: DeployChange[] = [];
  for (const [key, { change, run }] of expected) {
    const revision = revisions.get(run) ?? (await revisionOf(reading, run));
    revisions.set(run, revision);
    const [applied, resource] = [revision.objects[key], found.get(key)];
    // A namespace that the run only had to create has no manifest. A Job runs once, and may be deleted then.
    if (!applied || isJob(applied.manifest)) continue;
    await reading.budget.nextTurn();
    if (missing.has(key) || resource?.object.metadata.deletionTimestamp) {
      const diff = diffOf(`${change.kind}/${change.name}`, shown(applied.manifest), undefined, SIDES);
      drift.push({ ...change, action: 'DELETED', diff });
    } else if (resource) drift.push(...(await changesTo(reading, deploy, resource, applied, revision)));
  }
  return drift;
}

async function changesTo(
  reading: Reading,
  deploy: Deploy,
  resource: Resource,
  applied: Applied,
  { autoscaled }: Revision,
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

async function revisionOf({ deployReader, budget }: Reading, run: DeployRun): Promise<Revision> {
  const known = REVISIONS.get(run.id);
  if (known) return known;
  const { input, state } = await budget.request(() => deployReader.unseal(run));
  const objects: Revision['objects'] = {};
  for (const { manifest } of itemsOf(input.stages)) {
    const reference = referenceTo(run, manifest);
    const isClusterWide = state?.facts.clusterWide?.includes(typeOf(manifest));
    const key = keyOf(isClusterWide ? { ...reference, namespace: undefined } : reference);
    const placeless = withoutAt(manifest, ['metadata'], ['namespace']);
    objects[key] = { manifest: withDigests(placeless), serverPart: state?.applied?.[key] };
  }
  const revision = { objects, autoscaled: state?.facts.autoscaled ?? [] };
  if (run.finishedAt) REVISIONS.set(run.id, revision);
  return revision;
}

/** A Secret in which digests stand for the values, and for the annotations, which may hold copies of them. */
function withDigests(object: Manifest): Manifest {
  if (typeOf(object) !== 'Secret') return object;
  return SECRET_MAPS.reduce((secret, path) => {
    const map = valueAt(secret, path);
    if (!isFields(map)) return secret;
    return withAt(
      secret,
      path,
      Object.fromEntries(Object.entries(map).map(([key, value]) => [key, digest(String(value))])),
    );
  }, object);
}
