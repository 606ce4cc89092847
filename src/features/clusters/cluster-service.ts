import { eq, sql } from 'drizzle-orm';
import { insertNumbered, notify, orConflict, type Sql } from '../../db/sql.ts';
import { adoptedContexts, clusters } from '../../db/tables/clusters.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import { checkName } from '../../lib/names.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { requireUnscopedAdmin, SYSTEM } from '../access/caller.ts';
import type { Projects } from '../access/projects.ts';
import type { Credentials } from '../credentials/credentials.ts';
import type { Cluster, ClusterRecord } from './cluster.ts';
import type { Clusters } from './clusters.ts';
import type { EndpointResolver, ProvisionedCluster } from './endpoint-resolver.ts';

interface Registration {
  cluster: Cluster;
  warnings: string[];
}

interface Settings {
  kubeconfig?: string;
  context?: string;
  credential?: string;
  authorization?: ClusterRecord['authorization'];
}

interface Owner {
  id: string | null;
  projectId: string;
  name: string;
  credentialId: string;
}

const KEYS_ARE_EXEMPT = "The cluster's RBAC does not apply to API keys. Revoke those that reach it and should not.";

/** Adds, changes and removes clusters. */
export class ClusterService {
  constructor(
    private readonly sql: Sql,
    private readonly projects: Projects,
    private readonly clusters: Clusters,
    private readonly endpoints: EndpointResolver,
    private readonly credentials: Credentials,
  ) {}

  async register(audit: AuditedMutation, input: Settings & { project?: string; name: string }): Promise<Registration> {
    requireUnscopedAdmin(audit.caller);
    const project = await this.projects.require(audit, input.project);
    const id = newId('Cluster');
    const name = checkName('name', input.name);
    const credential = await this.#credential(audit, project.id, input.credential);
    const { stored, warnings } = this.endpoints.accept(audit.caller, id, { ...input, credential });
    await this.#commit(audit, async (tx) => {
      const row = { id, projectId: project.id, name, authorization: input.authorization, ...stored };
      await this.#checkAuthorization(orConflict(tx.insert(clusters).values(row).returning(), taken(name)));
      audit.note({ clusterId: id });
    });
    const { cluster } = await this.clusters.clientFor(audit.caller, id);
    return { cluster, warnings: input.authorization === 'KUBERNETES' ? [...warnings, KEYS_ARE_EXEMPT] : warnings };
  }

  /** A `context` alone chooses another from the cluster's kubeconfig. A `kubeconfig` alone keeps the context. */
  async update(audit: AuditedMutation, input: Settings & { cluster: string; name?: string }): Promise<Registration> {
    const { cluster } = await this.clusters.clientForMutation(audit, input.cluster);
    requireUnscopedAdmin(audit.caller);
    const { projectId, credentialId } = cluster.record;
    const offer = { ...input, credential: await this.#credential(audit, projectId, input.credential) };
    const credential = await this.#credential(audit, projectId, credentialId ?? undefined);
    const warnings = await this.#commit(audit, async (tx) => {
      const [row] = await tx.select().from(clusters).where(eq(clusters.id, cluster.id)).for('update');
      if (!row) throw new Failure('NOT_FOUND', 'the cluster has been removed');
      const name = input.name === undefined ? row.name : checkName('name', input.name);
      const moves = (input.kubeconfig ?? input.context ?? input.credential) !== undefined;
      const accepted = moves ? this.endpoints.accept(audit.caller, row.id, offer, { ...row, credential }) : undefined;
      const change = {
        name,
        authorization: input.authorization,
        ...(accepted && { ...accepted.stored, revision: sql`${clusters.revision} + 1` }),
      };
      await this.#checkAuthorization(
        orConflict(tx.update(clusters).set(change).where(eq(clusters.id, row.id)).returning(), taken(name)),
      );
      const startsReviews = input.authorization === 'KUBERNETES' && row.authorization === 'GATEWAY';
      return [...(accepted?.warnings ?? []), ...(startsReviews ? [KEYS_ARE_EXEMPT] : [])];
    });
    return { cluster, warnings };
  }

  /** Forgets the cluster. Nothing in it is touched. */
  async remove(audit: AuditedMutation, reference: string): Promise<string> {
    const { cluster } = await this.clusters.clientForMutation(audit, reference);
    requireUnscopedAdmin(audit.caller);
    await this.#commit(audit, (tx) => tx.delete(clusters).where(eq(clusters.id, cluster.id)));
    return cluster.id;
  }

  /**
   * Registers a context of the gateway's own kubeconfig in the project `default`, once: a cluster that was then renamed
   * or removed stays so. Its name is the last segment of the context's, numbered if that is in use.
   */
  async adopt(context: string): Promise<void> {
    const id = newId('Cluster');
    const { stored } = this.endpoints.accept(SYSTEM, id, { context });
    const name = checkName('context', context.split('/').findLast(Boolean) ?? '');
    await this.sql.transaction(async (tx) => {
      const adopted = await tx.insert(adoptedContexts).values({ context }).onConflictDoNothing().returning();
      if (adopted.length > 0)
        await insertNumbered(tx, clusters, { id, projectId: this.projects.defaultId, name, ...stored });
      await notify(tx, 'clusters');
    });
  }

  /** Adds a cluster that has been provisioned, or brings the row `id` up to date. Returns its id. */
  async join(tx: Sql, owner: Owner, cluster: ProvisionedCluster): Promise<string> {
    const { projectId, name, credentialId } = owner;
    const id = owner.id ?? newId('Cluster');
    const stored = this.endpoints.provisioned(id, cluster, credentialId);
    if (owner.id) {
      await tx
        .update(clusters)
        .set({ ...stored, revision: sql`${clusters.revision} + 1` })
        .where(eq(clusters.id, id));
    } else await insertNumbered(tx, clusters, { id, projectId, name, ...stored });
    await notify(tx, 'clusters');
    return id;
  }

  async leave(tx: Sql, id: string): Promise<void> {
    await tx.delete(clusters).where(eq(clusters.id, id));
    await notify(tx, 'clusters');
  }

  async #checkAuthorization(writing: Promise<(typeof clusters.$inferSelect)[]>): Promise<void> {
    const [row] = await writing;
    const endpoint = row?.authorization === 'KUBERNETES' ? this.endpoints.stored(row) : undefined;
    if (endpoint && !(endpoint instanceof Failure) && endpoint.impersonates)
      throw invalid(
        'authorization',
        'KUBERNETES impersonates each person, and the kubeconfig already impersonates a user with `as`',
      );
  }

  async #credential(audit: AuditedMutation, projectId: string, reference: string | undefined) {
    return reference === undefined ? undefined : this.credentials.require(audit.caller, projectId, reference);
  }

  async #commit<T>(audit: AuditedMutation, write: (tx: Sql) => Promise<T>): Promise<T> {
    const result = await audit.commit(async (tx) => {
      await notify(tx, 'clusters');
      return write(tx);
    });
    await this.clusters.refresh();
    return result;
  }
}

function taken(name: string): string {
  return `the project already has a cluster "${name}"`;
}
