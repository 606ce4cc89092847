import { z } from 'zod';
import { isClusterOutage } from '../../kube/client/outages.ts';
import type { Kind } from '../../kube/kinds.ts';
import { typeOf } from '../../kube/manifests/manifest.ts';
import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { Failure } from '../../lib/errors.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { kindAsWritten, servedKind } from '../writes/kind.ts';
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
  const named = kindAsWritten(manifest);
  for (const definition of earlier.filter((each) => isDefinition(each.manifest))) {
    const spec = definitionSchema.safeParse(valueAt(definition.manifest, ['spec'])).data;
    const isServed = spec?.versions.some(({ name, served }) => name === named.version && served);
    if (!spec || !isServed || spec.group !== named.group || spec.names.kind !== manifest.kind) continue;
    return { kind: { ...named, plural: spec.names.plural, namespaced: spec.scope === 'Namespaced' }, definition };
  }
  return { kind: await servedKind(client, manifest), definition: undefined };
}
