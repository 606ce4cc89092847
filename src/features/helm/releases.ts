import type { V1Secret } from '@kubernetes/client-node';
import { KINDS } from '../../kube/kinds.ts';
import { objectKey, type Stored } from '../../kube/objects.ts';
import { unless } from '../../lib/errors.ts';
import { composeId, idParts } from '../../lib/ids.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import type { Caller } from '../access/caller.ts';
import type { Cluster, ClusterClient } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';

export type Secret = Stored<V1Secret>;

/** One revision of a release, as its Secret's labels describe it. */
export interface Release {
  cluster: Cluster;
  /** From a mirror, so without its data. */
  secret: Secret;
  namespace: string;
  name: string;
  revision: number;
  status: string;
}

const MAX_REVISION = 2 ** 31 - 1;

/** The latest revision of each release, by namespace and name. */
export async function listReleases(client: ClusterClient, namespace?: string): Promise<Listing<Release>> {
  const latest = new Map<string, Release>();
  const releaseKey = (release: Release) => objectKey(release.namespace, release.name);
  for (const release of await revisionsIn(client, namespace, 'owner=helm')) {
    if (release.revision > (latest.get(releaseKey(release))?.revision ?? 0)) latest.set(releaseKey(release), release);
  }
  return listingOf(latest.values(), releaseKey);
}

/** The revisions of a release that Helm has kept, newest first. */
export async function listHistory(client: ClusterClient, namespace: string, name: string): Promise<Listing<Release>> {
  const revisions = /^[\w.-]{1,63}$/.test(name)
    ? await unless(revisionsIn(client, namespace, `owner=helm,name=${name}`), 'INVALID_INPUT')
    : [];
  return listingOf(revisions ?? [], ({ revision }) => `${MAX_REVISION - revision}`.padStart(10, '0'));
}

export function releaseId({ cluster, secret: { metadata } }: Release): string {
  return composeId('HelmRelease', [cluster.id, metadata.namespace ?? '', metadata.name, metadata.uid]);
}

export async function findReleaseById(clusters: Clusters, caller: Caller, id: string): Promise<Release | undefined> {
  const [clusterId = '', namespace, name = '', uid] = idParts(id);
  const cluster = await clusters.find(caller, clusterId);
  const secret =
    cluster &&
    (await unless(cluster.for(caller).reader.get<Secret>(KINDS.Secret, namespace ?? '', name), 'INVALID_INPUT'));
  return secret && secret.metadata.uid === uid ? releaseIn(cluster, secret) : undefined;
}

async function revisionsIn(
  client: ClusterClient,
  namespace: string | undefined,
  labelSelector: string,
): Promise<Release[]> {
  const secrets = await client.reader.list<Secret>(KINDS.Secret, { namespace, labelSelector });
  return [...secrets.values()].flatMap((secret) => releaseIn(client.cluster, secret) ?? []);
}

/** Undefined for a Secret that Helm would not have written. */
function releaseIn(cluster: Cluster, secret: Secret): Release | undefined {
  const { namespace = '', labels: { owner, name = '', version = '', status = 'unknown' } = {} } = secret.metadata;
  const revision = Number(version);
  const isHelms =
    secret.type === 'helm.sh/release.v1' &&
    owner === 'helm' &&
    secret.metadata.name === `sh.helm.release.v1.${name}.v${revision}`;
  const isRevision = Number.isInteger(revision) && revision > 0 && revision <= MAX_REVISION;
  return isHelms && isRevision ? { cluster, secret, namespace, name, revision, status } : undefined;
}
