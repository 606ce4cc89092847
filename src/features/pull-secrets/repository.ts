import { and, eq, getTableColumns, sql } from 'drizzle-orm';
import { notify, type Sql } from '../../db/sql.ts';
import { ensuredSecrets, policies, policyNamespaces, type SourceStatus } from '../../db/tables/pull-secrets.ts';
import { objectKey } from '../../kube/objects.ts';
import type { Sealer } from '../../lib/sealer.ts';
import type { AuditLog } from '../activity/audit-log.ts';
import type { ClusterRecord } from '../clusters/cluster.ts';
import { managedNamespaces, type Policy } from './policies.ts';
import type { PolicyState } from './policy-status.ts';
import type { LastGood } from './source-logins.ts';

export type Ensured = typeof ensuredSecrets.$inferSelect;

/** A policy with its sources, in order of precedence. A deleted policy has none. */
export type PolicyWithSources = Policy & { order: string[] };

export interface PolicyStatus extends PolicyState {
  sources: SourceStatus[];
  /** Undefined leaves the stored time as it is. */
  validUntil: Date | null | undefined;
}

const sealContext = (id: string) => `policies.logins ${id}`;

/** The reconcilers' reads from the database and writes to it. */
export class PullSecretRepository {
  constructor(
    private readonly sql: Sql,
    private readonly sealer: Sealer,
    private readonly auditLog: AuditLog,
  ) {}

  /** The ids of the clusters that have a policy or an ensured Secret. */
  async clusters(): Promise<string[]> {
    const rows = await this.sql
      .select({ id: policies.clusterId })
      .from(policies)
      .union(this.sql.select({ id: ensuredSecrets.clusterId }).from(ensuredSecrets));
    return rows.map(({ id }) => id);
  }

  ensured(clusterId: string): Promise<Ensured[]> {
    return this.sql.select().from(ensuredSecrets).where(eq(ensuredSecrets.clusterId, clusterId));
  }

  /** Deletes an ensured Secret's row, unless it has been ensured again since it was read. */
  async forget({ id, clusterId }: Ensured): Promise<void> {
    await this.sql.delete(ensuredSecrets).where(eq(ensuredSecrets.id, id));
    await notify(this.sql, 'pull_secrets', clusterId);
  }

  async policies(clusterId: string): Promise<PolicyWithSources[]> {
    const ids = sql<string[]>`array(select registry_id from policy_registries
      where policy_id = policies.id order by position)`;
    const rows = await this.sql
      .select({ ...getTableColumns(policies), registryIds: ids })
      .from(policies)
      .where(eq(policies.clusterId, clusterId));
    return rows.map(({ registryIds, ...policy }) => {
      const secrets = policy.spec.sourceSecrets.map(({ namespace, name }) => objectKey(namespace, name));
      return { ...policy, order: policy.deleted ? [] : [...registryIds, ...secrets] };
    });
  }

  namespaces(policy: Policy): Promise<string[]> {
    return managedNamespaces(this.sql, policy);
  }

  logins({ id, logins }: Policy): LastGood | undefined {
    return logins === null ? undefined : this.sealer.openJson(sealContext(id), logins);
  }

  async storeLogins({ id }: Policy, logins: LastGood): Promise<void> {
    const sealed = this.sealer.sealJson(sealContext(id), logins);
    await this.sql.update(policies).set({ logins: sealed }).where(eq(policies.id, id));
  }

  /**
   * Stores a status, the namespaces that have become managed or ceased to be, and an entry if the state is new. False
   * if the policy has changed since it was read, when nothing is stored.
   */
  storeStatus(
    cluster: ClusterRecord,
    policy: Policy,
    status: PolicyStatus,
    changes: [string, boolean][],
  ): Promise<boolean> {
    return this.sql.transaction(async (tx) => {
      const [before] = await tx.select({ state: policies.state }).from(policies).where(unchanged(policy)).for('update');
      if (!before) return false;
      const isReady = status.state === 'READY';
      await tx
        .update(policies)
        .set({ ...status, lastSuccessAt: isReady ? new Date() : undefined })
        .where(unchanged(policy));
      await storeNamespaces(tx, policy.id, changes);
      if (before.state === status.state) return true;
      const data = { cluster: cluster.name, name: policy.name, state: status.state, reason: status.reason };
      const subject = { projectId: cluster.projectId, clusterId: cluster.id, data };
      if (isReady) await this.auditLog.report(tx, 'pullSecretPolicy.converged', 'OK', subject);
      else await this.auditLog.report(tx, 'pullSecretPolicy.failed', 'FAILED', subject);
      return true;
    });
  }

  /** Drops a deleted policy whose Secrets are gone, unless it has been set again. */
  async purge(policy: Policy): Promise<void> {
    await this.sql.delete(policies).where(unchanged(policy));
    await notify(this.sql, 'pull_secrets', policy.clusterId);
  }
}

function unchanged({ id, revision }: Policy) {
  return and(eq(policies.id, id), eq(policies.revision, revision));
}

async function storeNamespaces(tx: Sql, id: string, changes: [string, boolean][]): Promise<void> {
  const names = (wanted: boolean) => sql.param(changes.flatMap(([name, managed]) => (managed === wanted ? name : [])));
  await tx.execute(sql`
    with lost as (delete from ${policyNamespaces} where policy_id = ${id} and namespace = any(${names(false)}))
    insert into ${policyNamespaces} select ${id}, unnest(${names(true)}::text[]) on conflict do nothing`);
}
