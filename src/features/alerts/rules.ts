import { and, eq, ne } from 'drizzle-orm';
import { listingByName } from '../../db/listing.ts';
import { advisoryLock, notify, type Sql } from '../../db/sql.ts';
import { alertRules, type RuleFilter } from '../../db/tables/alerts.ts';
import type { Budget } from '../../lib/budget.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import { type Listing, PAGE_SIZE } from '../../lib/listing.ts';
import { checkName, isPrintable } from '../../lib/names.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { authoritiesOf, inProject, isUnscopedAdmin, type Permissions, requireUnscopedAdmin } from '../access/caller.ts';
import type { Projects } from '../access/projects.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { clustersOf, type ResourceFilter } from '../search/filter.ts';
import type { Searcher } from '../search/search.ts';

export type AlertRule = typeof alertRules.$inferSelect;

interface RuleInput {
  project?: string;
  name: string;
  filter: ResourceFilter;
  forSeconds?: number;
}

export const FOR_SECONDS = { default: 60, max: 86_400 };
const MAX_PER_PROJECT = 50;
/** Each kind in each namespace is a search view, which is read in every round. */
const MAX_VIEWS = 200;

/** A project's alert rules. They watch all of its clusters with the gateway's rights, so they take an unscoped ADMIN. */
export class AlertRules {
  constructor(private readonly deps: { sql: Sql; projects: Projects; clusters: Clusters; searcher: Searcher }) {}

  async find(caller: Permissions, id: string): Promise<AlertRule | undefined> {
    if (!isPrintable(id)) return undefined;
    const [rule] = await this.deps.sql.select().from(alertRules).where(eq(alertRules.id, id));
    return rule && authoritiesOf(caller, rule.projectId).some(isUnscopedAdmin) ? rule : undefined;
  }

  list(caller: Permissions, projectId: string): Listing<AlertRule> {
    requireUnscopedAdmin(inProject(caller, projectId));
    return listingByName(this.deps.sql, alertRules, eq(alertRules.projectId, projectId));
  }

  /** Creates the rule, or replaces the one of that name, whose alerts go on. */
  async set(audit: AuditedMutation, budget: Budget, input: RuleInput) {
    requireUnscopedAdmin(audit.caller);
    const { id: projectId } = await this.deps.projects.require(audit, input.project ?? input.filter.project);
    const [name, { forSeconds = FOR_SECONDS.default }] = [checkName('name', input.name), input];
    if (forSeconds < 0 || forSeconds > FOR_SECONDS.max) throw invalid('forSeconds', `expected 0 to ${FOR_SECONDS.max}`);
    const { filter, warnings } = await this.#tryOut(audit, budget, projectId, input.filter);
    const alertRule = await audit.commit(async (tx) => {
      await advisoryLock(tx, `alert rules ${projectId}`);
      const others = and(eq(alertRules.projectId, projectId), ne(alertRules.name, name));
      if ((await tx.$count(alertRules, others)) >= MAX_PER_PROJECT)
        throw new Failure('LIMIT_EXCEEDED', `a project has at most ${MAX_PER_PROJECT} alert rules`);
      const [rule] = await tx
        .insert(alertRules)
        .values({ id: newId('AlertRule'), projectId, name, filter, forSeconds })
        .onConflictDoUpdate({ target: [alertRules.projectId, alertRules.name], set: { filter, forSeconds } })
        .returning();
      if (!rule) throw new Error('an upsert returned no row');
      audit.note({ data: { alertRule: rule.id } });
      await notify(tx, 'alert_rules', projectId);
      return rule;
    });
    return { alertRule, warnings };
  }

  /** The clusters' leaders then resolve its alerts. */
  async delete(audit: AuditedMutation, id: string): Promise<string> {
    requireUnscopedAdmin(audit.caller);
    const rule = await this.find(audit.caller, id);
    if (!rule) throw new Failure('NOT_FOUND', 'there is no alert rule with that id');
    audit.note({ projectId: rule.projectId, data: { alertRule: id, name: rule.name } });
    await audit.commit(async (tx) => {
      await tx.delete(alertRules).where(eq(alertRules.id, id));
      await notify(tx, 'alert_rules', rule.projectId);
    });
    return id;
  }

  /** Runs the filter as a search, so that what a search refuses is refused now, and not unseen in the background. */
  async #tryOut({ caller }: AuditedMutation, budget: Budget, projectId: string, given: ResourceFilter) {
    const { project, ...filter } = readFilter(given);
    if (project !== undefined && (await this.deps.projects.find(caller, project))?.id !== projectId)
      throw invalid('filter.project', "it is not the rule's project: leave it out");
    const clusters = await clustersOf(this.deps, caller, { ...filter, project: projectId });
    const found = await this.deps.searcher.search(caller, budget, clusters, { filter, first: 0 });
    if (found.totalCount > PAGE_SIZE.max)
      throw new Failure(
        'LIMIT_EXCEEDED',
        `${found.totalCount} objects match, and a rule takes ${PAGE_SIZE.max}: narrow its filter`,
      );
    return {
      filter: { ...filter, clusters: filter.clusters && clusters.map(({ id }) => id) },
      warnings: found.unavailableClusters.map(
        ({ record }) =>
          `Cluster "${record.name}" is out of reach or refuses to list a kind, so the rule misses objects there.`,
      ),
    };
  }
}

function readFilter({ health = ['DEGRADED'], ...rest }: ResourceFilter): RuleFilter & { project?: string } {
  const filter = { ...rest, health };
  for (const [field, value] of Object.entries(filter)) {
    if (Array.isArray(value) && value.length === 0)
      throw invalid(`filter.${field}`, 'the list is empty, so nothing would ever match');
    if (!isPrintable(String(value))) throw invalid(`filter.${field}`, 'it holds a control character');
  }
  if (filter.kinds.length * (filter.namespaces?.length ?? 1) > MAX_VIEWS) {
    const limit = `a rule's kinds times its namespaces may come to ${MAX_VIEWS}`;
    throw new Failure('LIMIT_EXCEEDED', `${limit}: leave out \`namespaces\`, or select by a label`);
  }
  return filter;
}
