import type { Table } from 'drizzle-orm';
import type { TableChanges } from '../data/table-changes.ts';
import { apiKeys, projects } from '../db/tables/access.ts';
import { activity } from '../db/tables/activity.ts';
import { alertRules, alerts } from '../db/tables/alerts.ts';
import { clusters } from '../db/tables/clusters.ts';
import { credentials } from '../db/tables/credentials.ts';
import { grants, identityProviders } from '../db/tables/identity.ts';
import { infras } from '../db/tables/infra.ts';
import { policies, policyNamespaces, policyRegistries } from '../db/tables/pull-secrets.ts';
import { registries } from '../db/tables/registries.ts';
import { runs } from '../db/tables/runs.ts';
import { deliveries, webhooks } from '../db/tables/webhooks.ts';
import { authoritiesOf } from '../features/access/caller.ts';
import type { Context, Features } from './builder.ts';

/**
 * The tables that each feature reads for a query. Each has a trigger. A run's lines need none, since they are only
 * added, and their run counts them. test/harness/live-walk.ts compares this with the statements that are sent.
 */
export const TABLES_READ: Partial<Record<keyof Features, Table[]>> = {
  activityReader: [activity, clusters],
  alertReader: [alerts, clusters],
  alertRules: [alertRules],
  apiKeys: [apiKeys],
  clusters: [clusters, projects],
  credentials: [credentials, projects],
  deployReader: [runs, clusters],
  grants: [grants],
  identityProviders: [identityProviders],
  infras: [infras, projects],
  policies: [policies, policyNamespaces, policyRegistries, registries, clusters, projects],
  projects: [projects],
  registries: [registries, projects],
  registryBrowser: [],
  runs: [runs, clusters],
  searcher: [],
  webhooks: [webhooks, deliveries],
};

/**
 * The features, as the prototype of a context whose reads are recorded. A resolver that takes a feature from it comes to
 * depend on that feature's tables, before it reads them and without knowing.
 */
export function recordingFeatures(features: Features, tableChanges: TableChanges): Features {
  const recording = { ...features };
  for (const [name, feature] of Object.entries(features)) {
    const tables: Table[] | undefined = Reflect.get(TABLES_READ, name);
    Object.defineProperty(recording, name, {
      get(this: Context) {
        const { dependencies } = this.caller;
        if (!tables) throw new Error(`a live query read the feature "${name}", which is not in TABLES_READ`);
        for (const { projectId } of authoritiesOf(this.caller)) {
          if (dependencies) for (const table of tables) tableChanges.depend(dependencies, table, projectId);
        }
        return feature;
      },
    });
  }
  return recording;
}
