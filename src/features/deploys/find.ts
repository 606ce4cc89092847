import { z } from 'zod';
import { isClusterOutage } from '../../kube/client/outages.ts';
import { apiVersionOf, type Kind } from '../../kube/kinds.ts';
import { groupOf, type Manifest, podSpecPath, typeOf } from '../../kube/manifests/manifest.ts';
import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { Failure, unless } from '../../lib/errors.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import {
  requireAllowedKind,
  requireAllowedObject,
  requireOpenAccount,
  requireOpenPriorityClass,
} from '../clusters/scoped-key-rules.ts';
import { type DeployName, type Item, isDefinition } from './deploy.ts';
import { namespaceOf } from './namespaces.ts';

/** An item's kind, and the object that has its name. */
export interface Found {
  kind: Kind;
  /** With a Secret's values. */
  live: KubeObject | undefined;
  /** The CRD that defines its kind, if the deploy has brought that along. */
  definition: Item | undefined;
}

const definitionSchema = z.object({
  group: z.string(),
  scope: z.string(),
  names: z.object({ kind: z.string(), plural: z.string() }),
  versions: z.array(z.object({ name: z.string(), served: z.boolean() })),
});

/** Looks up an item's kind and live object. It fails unless the caller may write one and overwrite the other. */
export async function findItem(client: ClusterClient, deploy: DeployName, item: Item, items: Item[]): Promise<Found> {
  const { manifest } = item;
  const namespace = namespaceOf(deploy, manifest);
  const { kind, definition } = await kindOf(client, item, items);
  requireAllowedObject(client.caller, kind, manifest);
  const live = await unless(client.collection(kind, namespace).getUntrimmed(manifest.metadata.name), 'NOT_FOUND');
  // An apply keeps the account and the class that somebody else has set.
  await requireAllowedObjects(client, kind, namespace, live ? [manifest, live] : [manifest]);
  return { kind, live, definition };
}

/** Holds a caller for some namespaces to its rules, for each state of one object: as it is, and as it is to be. */
export async function requireAllowedObjects(client: ClusterClient, kind: Kind, namespace: string, objects: Manifest[]) {
  for (const object of objects) requireAllowedObject(client.caller, kind, object);
  for (const account of podFields(objects, 'serviceAccountName', 'serviceAccount'))
    await requireOpenAccount(client, namespace, account);
  for (const name of podFields(objects, 'priorityClassName')) await requireOpenPriorityClass(client, name);
}

/** Refuses at once what the cluster's RBAC would refuse in the run. A kind that is not known yet is left to the run. */
export async function requireRights(client: ClusterClient, deploy: DeployName, items: Item[]): Promise<void> {
  const { rbac } = client;
  if (!rbac) return;
  for (const item of items) {
    const kind = (await unless(kindOf(client, item, items), 'INVALID_INPUT'))?.kind;
    const [namespace, { name }] = [namespaceOf(deploy, item.manifest), item.manifest.metadata];
    for (const verb of ['get', 'patch']) if (kind) await rbac.requireOn(verb, kind, namespace, name);
  }
}

/** The types among `items` that are cluster-wide, or that the cluster does not know. */
export async function clusterWideTypes(client: ClusterClient, items: Item[]): Promise<string[]> {
  const types: string[] = [];
  for (const [type, item] of new Map(items.map((each) => [typeOf(each.manifest), each]))) {
    const found = await kindOf(client, item, items).catch((error) => {
      if (!(error instanceof Failure) || isClusterOutage(error)) throw error;
    });
    if (!found?.kind.namespaced) types.push(type);
  }
  return types;
}

/** An item's kind, which one of the `items` before it may define. */
export async function kindOf(client: ClusterClient, item: Item, items: Item[]): Promise<Omit<Found, 'live'>> {
  const { manifest } = item;
  const earlier = items.slice(0, items.indexOf(item));
  const [group, version = ''] = [groupOf(manifest), manifest.apiVersion.split('/').at(-1)];
  const named = {
    group,
    version,
    kind: manifest.kind,
    plural: '',
    singular: '',
    shortNames: [],
    namespaced: true,
    verbs: [],
  };
  for (const definition of earlier.filter((each) => isDefinition(each.manifest))) {
    const spec = definitionSchema.safeParse(valueAt(definition.manifest, ['spec'])).data;
    const isServed = spec?.versions.some(({ name, served }) => name === version && served);
    if (!spec || !isServed || spec.group !== group || spec.names.kind !== manifest.kind) continue;
    return { kind: { ...named, plural: spec.names.plural, namespaced: spec.scope === 'Namespaced' }, definition };
  }
  // Discovery also takes other spellings, as kubectl's arguments do, and a manifest does not.
  const kind = await client.findKind(`${manifest.kind}.${version}.${group}`);
  if (kind?.kind === manifest.kind && apiVersionOf(kind) === manifest.apiVersion)
    return { kind, definition: undefined };
  requireAllowedKind(client.caller, kind ?? named);
  const hint = 'Check both with `kubectl api-resources`. A CRD must come before its objects';
  throw new Failure('INVALID_INPUT', `the cluster has no such kind in ${manifest.apiVersion}. ${hint}`);
}

/** The values that the pods of these objects have in these fields of their spec. */
function podFields(objects: Manifest[], ...fields: string[]): Set<string> {
  const specs = objects.map((object) => {
    const path = podSpecPath(object);
    return path && valueAt(object, path);
  });
  return new Set(
    specs
      .flatMap((spec) => fields.map((field) => valueAt(spec, [field])))
      .filter(Boolean)
      .map(String),
  );
}
