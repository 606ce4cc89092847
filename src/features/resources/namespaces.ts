import { randomUUID } from 'node:crypto';
import type { V1Namespace } from '@kubernetes/client-node';
import { eq } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { namespaceExpiries } from '../../db/tables/clusters.ts';
import { enqueue, type Handler } from '../../db/workers.ts';
import { KINDS } from '../../kube/kinds.ts';
import type { Stored } from '../../kube/objects.ts';
import { Failure, invalid, unless } from '../../lib/errors.ts';
import type { Log } from '../../lib/log.ts';
import { checkNamespace } from '../../lib/names.ts';
import { type AuditedMutation, backgroundContext } from '../access/audited-mutation.ts';
import { holderOf, SYSTEM } from '../access/caller.ts';
import { mention } from '../access/mentions.ts';
import type { AuditLog } from '../activity/audit-log.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { POD_SECURITY_LABEL } from '../clusters/scoped-key-rules.ts';
import type { Resource } from './resource.ts';

type Namespace = Stored<V1Namespace>;

export const MAX_TTL_SECONDS = 365 * 86_400;
const RETRY_MS = 15_000;

/** Creates namespaces, and deletes those whose time is up. */
export class Namespaces {
  constructor(private readonly deps: { sql: Sql; clusters: Clusters; auditLog: AuditLog; log: Log }) {}

  async create(
    audit: AuditedMutation,
    client: ClusterClient,
    { name, labels, ttlSeconds }: { name: string; labels?: Record<string, string>; ttlSeconds?: number },
  ): Promise<Resource<Namespace>> {
    const [{ caller }, writer] = [audit, client.namespaceWriter<Namespace>(audit, name)];
    checkNamespace('name', name);
    if (ttlSeconds !== undefined && (ttlSeconds < 1 || ttlSeconds > MAX_TTL_SECONDS))
      throw invalid('ttlSeconds', `expected 1 to ${MAX_TTL_SECONDS}`);
    // Labels lift Pod Security, and bring in pull secrets and network policies that select by them.
    if (caller.namespaces && Object.keys(labels ?? {}).length > 0)
      throw new Failure(
        'FORBIDDEN',
        `a ${holderOf(caller)} for some namespaces cannot label a namespace: leave out \`labels\``,
      );

    const object = await writer.create({
      metadata: { name, labels: caller.namespaces ? { [POD_SECURITY_LABEL]: 'baseline' } : labels },
    });
    if (ttlSeconds !== undefined) {
      const { uid } = object.metadata;
      const expiry = {
        id: randomUUID(),
        clusterId: client.cluster.id,
        name,
        uid,
        expiresAt: new Date(Date.now() + ttlSeconds * 1000),
      };
      const storing = audit.commit(async (tx) => {
        await tx.insert(namespaceExpiries).values(expiry);
        await enqueue(tx, 'expiry', expiry.id, expiry.expiresAt);
        audit.note({ data: { expiresAt: expiry.expiresAt.toISOString() } });
      });
      // A namespace must not outlive a time that could not be stored.
      await storing.catch((error) => deleteNamespace(client, expiry).then(() => Promise.reject(error)));
    }
    return { cluster: client.cluster, kind: KINDS.Namespace, object };
  }

  /** The job that runs at a namespace's time, and again for as long as the cluster fails it. */
  readonly expire: Handler = async (id) => {
    const { sql, clusters, auditLog, log } = this.deps;
    const isIt = eq(namespaceExpiries.id, id);
    const [expiry] = await sql.select().from(namespaceExpiries).where(isIt);
    const cluster = expiry && (await clusters.find(SYSTEM, expiry.clusterId));
    if (!expiry || !cluster) return;
    try {
      const wasThere = await deleteNamespace(cluster.for(SYSTEM), expiry);
      await sql.transaction(async (tx) => {
        const { projectId, name } = cluster.record;
        const subject = {
          projectId,
          clusterId: cluster.id,
          namespace: expiry.name,
          mentions: [mention(KINDS.Namespace, expiry.name)],
        };
        const isFirst = (await tx.delete(namespaceExpiries).where(isIt).returning()).length > 0;
        if (wasThere && isFirst)
          await auditLog.report(tx, 'namespace.expired', 'OK', {
            ...subject,
            data: { cluster: name, name: expiry.name },
          });
      });
    } catch (err) {
      if (!(err instanceof Failure)) throw err;
      log.warn({ err, cluster: cluster.id, namespace: expiry.name }, 'could not delete a namespace whose time is up');
      await enqueue(sql, 'expiry', id, new Date(Date.now() + RETRY_MS));
    }
  };
}

/** False if it is gone already, or another namespace has taken its name. */
async function deleteNamespace(
  { cluster }: ClusterClient,
  { name, uid }: { name: string; uid: string },
): Promise<boolean> {
  const deleting = cluster.for(SYSTEM).namespaceWriter(backgroundContext(), name).delete(name, { uid });
  return (
    (await unless(
      deleting.then(() => true),
      'NOT_FOUND',
      'CONFLICT',
    )) ?? false
  );
}
