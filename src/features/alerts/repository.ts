import { and, eq, inArray, isNull } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { alertRules, alerts, clusterOutages } from '../../db/tables/alerts.ts';
import type { ClusterStatus } from '../../kube/status.ts';
import { newId } from '../../lib/ids.ts';
import type { ActivitySubject } from '../access/audited-mutation.ts';
import type { AuditLog } from '../activity/audit-log.ts';
import type { ClusterRecord } from '../clusters/cluster.ts';
import { type Resource, resourceId } from '../resources/resource.ts';
import { quote } from '../workloads/diagnosis.ts';
import type { Alert } from './alert-reader.ts';
import type { Cause } from './cause.ts';
import { alertKey } from './rule-reading.ts';
import type { AlertRule } from './rules.ts';

/**
 * The leader's reads from the database and writes to it. An entry is written in the transaction that changes its row,
 * and only if the row did change, so each is written once however often, and by whomever, a write is repeated.
 */
export class AlertRepository {
  constructor(
    private readonly sql: Sql,
    private readonly auditLog: AuditLog,
  ) {}

  async rulesFor({ id, projectId }: ClusterRecord): Promise<AlertRule[]> {
    const rules = await this.sql.select().from(alertRules).where(eq(alertRules.projectId, projectId));
    return rules.filter(({ filter }) => filter.clusters?.includes(id) ?? true);
  }

  async firingRuleIds(clusterId: string): Promise<string[]> {
    const rows = await this.sql.selectDistinct({ id: alerts.ruleId }).from(alerts).where(firingIn(clusterId));
    return rows.map(({ id }) => id);
  }

  async firingKeys(clusterId: string, ruleId: string): Promise<string[]> {
    const rows = await this.sql.select({ key: alerts.key }).from(alerts).where(firingIn(clusterId, ruleId));
    return rows.map(({ key }) => key);
  }

  fire(cluster: ClusterRecord, rule: AlertRule, found: (Cause & { resource: Resource })[]): Promise<void> {
    const rows = found.map(({ resource, ...cause }) => ({
      id: newId('Alert'),
      projectId: cluster.projectId,
      clusterId: cluster.id,
      ruleId: rule.id,
      ruleName: rule.name,
      key: alertKey(resource),
      resourceId: resourceId(resource),
      kind: resource.kind.kind,
      ...cause,
      namespace: resource.object.metadata.namespace,
      name: resource.object.metadata.name,
    }));
    return this.sql.transaction(async (tx) => {
      for (const alert of await tx.insert(alerts).values(rows).onConflictDoNothing().returning()) {
        const { message, problems } = alert;
        await this.auditLog.report(tx, 'alert.firing', 'OK', subjectOf(cluster, alert, { message, problems }));
      }
    });
  }

  resolve(cluster: ClusterRecord, ruleId: string, keys: string[], message: string): Promise<void> {
    const these = and(firingIn(cluster.id, ruleId), inArray(alerts.key, keys));
    return this.sql.transaction(async (tx) => {
      for (const alert of await tx.update(alerts).set({ resolvedAt: new Date() }).where(these).returning()) {
        const data = { message, firedAt: alert.firedAt.toISOString() };
        await this.auditLog.report(tx, 'alert.resolved', 'OK', subjectOf(cluster, alert, data));
      }
    });
  }

  beginOutage(cluster: ClusterRecord, { state, message, since }: ClusterStatus): Promise<void> {
    return this.sql.transaction(async (tx) => {
      const [outage] = await tx
        .insert(clusterOutages)
        .values({ clusterId: cluster.id, since })
        .onConflictDoNothing()
        .returning();
      const data = { state, message: quote(message), since: since.toISOString() };
      if (outage) await this.auditLog.report(tx, 'cluster.unreachable', 'OK', about(cluster, data));
    });
  }

  endOutage(cluster: ClusterRecord): Promise<void> {
    return this.sql.transaction(async (tx) => {
      const [outage] = await tx.delete(clusterOutages).where(eq(clusterOutages.clusterId, cluster.id)).returning();
      if (outage)
        await this.auditLog.report(
          tx,
          'cluster.recovered',
          'OK',
          about(cluster, { since: outage.since.toISOString() }),
        );
    });
  }
}

function firingIn(clusterId: string, ruleId?: string) {
  return and(
    eq(alerts.clusterId, clusterId),
    ruleId ? eq(alerts.ruleId, ruleId) : undefined,
    isNull(alerts.resolvedAt),
  );
}

function about({ id, projectId, name }: ClusterRecord, data: object): ActivitySubject {
  return { projectId, clusterId: id, data: { cluster: name, ...data } };
}

function subjectOf(cluster: ClusterRecord, alert: Alert, more: object): ActivitySubject {
  const { id, ruleName, kind, namespace, name, mentions } = alert;
  return {
    ...about(cluster, { alert: id, rule: ruleName, kind, name, ...more }),
    namespace: namespace ?? undefined,
    mentions,
  };
}
