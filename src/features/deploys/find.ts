import { z } from 'zod';
import { apiVersionOf, type Kind } from '../../kube/kinds.ts';
import { groupOf, type Manifest, podSpecPath } from '../../kube/manifests/manifest.ts';
import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { Failure, unless } from '../../lib/errors.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { requireAllowedKind, requireAllowedObject, requireOpenAccount } from '../clusters/scoped-key-rules.ts';
import { type Item, isDefinition } from './deploy.ts';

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
export async function findItem(client: ClusterClient, namespace: string, item: Item, items: Item[]): Promise<Found> {
  const { manifest } = item;
  const { kind, definition } = await kindOf(client, manifest, items.slice(0, items.indexOf(item)));
  requireAllowedObject(client.caller, kind, manifest);
  const live = await unless(client.collection(kind, namespace).getUntrimmed(manifest.metadata.name), 'NOT_FOUND');
  if (live) requireAllowedObject(client.caller, kind, live);
  // An apply keeps the account that somebody else has set.
  for (const account of new Set([manifest, live].flatMap(accountsOf)))
    await requireOpenAccount(client, namespace, account);
  return { kind, live, definition };
}

async function kindOf(client: ClusterClient, manifest: Manifest, earlier: Item[]): Promise<Omit<Found, 'live'>> {
  const [group, version = ''] = [groupOf(manifest), manifest.apiVersion.split('/').at(-1)];
  const named = { group, version, kind: manifest.kind, plural: '', aliases: [], namespaced: true, verbs: [] };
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

function accountsOf(object: Manifest | undefined): string[] {
  const path = object && podSpecPath(object);
  const names = ['serviceAccountName', 'serviceAccount'].map((field) => path && valueAt(object, [...path, field]));
  return names.filter(Boolean).map(String);
}
