import SchemaBuilder from '@pothos/core';
import type { ApiKeys } from '../features/access/api-keys.ts';
import type { Caller } from '../features/access/caller.ts';
import type { Projects } from '../features/access/projects.ts';
import type { ActivityReader } from '../features/activity/activity-reader.ts';
import type { AuditLog } from '../features/activity/audit-log.ts';
import type { AlertReader } from '../features/alerts/alert-reader.ts';
import type { AlertRules } from '../features/alerts/rules.ts';
import type { Builds } from '../features/builds/builds.ts';
import type { ClusterService } from '../features/clusters/cluster-service.ts';
import type { Clusters } from '../features/clusters/clusters.ts';
import type { CredentialSecrets } from '../features/credentials/credential-secrets.ts';
import type { Credentials } from '../features/credentials/credentials.ts';
import type { DeployReader } from '../features/deploys/deploy-reader.ts';
import type { Deploys } from '../features/deploys/deploys.ts';
import type { Editor } from '../features/edits/editor.ts';
import type { Grants } from '../features/identity/grants.ts';
import type { IdentityProviders } from '../features/identity/providers.ts';
import type { Infras } from '../features/infra/infras.ts';
import type { Provisioner } from '../features/infra/provisioner.ts';
import type { Runners } from '../features/infra/runners.ts';
import type { LogTopics } from '../features/logs/log-topics.ts';
import type { LogSearcher } from '../features/logs/search.ts';
import type { Drains } from '../features/nodes/drains.ts';
import type { Policies } from '../features/pull-secrets/policies.ts';
import type { PullSecrets } from '../features/pull-secrets/pull-secrets.ts';
import type { Logins } from '../features/registries/logins.ts';
import type { Registries } from '../features/registries/registries.ts';
import type { RegistryBrowser } from '../features/registries/registry-browser.ts';
import type { RegistryService } from '../features/registries/registry-service.ts';
import type { ChangeTopics } from '../features/resources/change-topics.ts';
import type { Namespaces } from '../features/resources/namespaces.ts';
import type { SelectionProbe } from '../features/resources/selection-watch.ts';
import type { RunQueue } from '../features/runs/queue.ts';
import type { Runs } from '../features/runs/runs.ts';
import type { RunScheduler } from '../features/runs/scheduler.ts';
import type { Searcher } from '../features/search/search.ts';
import type { Terminals } from '../features/terminals/terminals.ts';
import type { WebhookSender } from '../features/webhooks/sender.ts';
import type { Webhooks } from '../features/webhooks/webhooks.ts';
import type { Budget } from '../lib/budget.ts';

export interface Features {
  projects: Projects;
  apiKeys: ApiKeys;
  identityProviders: IdentityProviders;
  grants: Grants;
  namespaces: Namespaces;
  auditLog: AuditLog;
  activityReader: ActivityReader;
  clusters: Clusters;
  clusterService: ClusterService;
  changeTopics: ChangeTopics;
  logTopics: LogTopics;
  logSearcher: LogSearcher;
  terminals: Terminals;
  searcher: Searcher;
  credentials: Credentials;
  registries: Registries;
  logins: Logins;
  registryService: RegistryService;
  registryBrowser: RegistryBrowser;
  secrets: CredentialSecrets;
  scheduler: RunScheduler;
  runs: Runs;
  queue: RunQueue;
  infras: Infras;
  provisioner: Provisioner;
  runners: Runners;
  pullSecrets: PullSecrets;
  policies: Policies;
  deploys: Deploys;
  deployReader: DeployReader;
  editor: Editor;
  builds: Builds;
  drains: Drains;
  alertRules: AlertRules;
  alertReader: AlertReader;
  webhooks: Webhooks;
  webhookSender: WebhookSender;
}

/** What a resolver may ask of the request that carries its query or mutation. */
export interface RequestContext {
  /** The caller's token, by which another replica can find out whether the caller is still signed in. */
  readonly token: string;
  /** Gives the caller as it is now. Fails if its key has ended since the request came, or is past its rate. */
  admitMutation(): Caller;
  /** For a long wait, which counts as a subscription. `signal` aborts when the client has gone or the key has ended. */
  wait<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T>;
}

/** A batch's result is shared among callers with equal permissions, so its context holds nothing about one request. */
export interface Context extends Features {
  caller: Caller;
  budget: Budget;
  /** Absent in a subscription and in a live query. */
  requestContext?: RequestContext;
  /** Set as a subscription starts, if its root field `followsRelations` and it selects any. */
  probe?: SelectionProbe;
}

declare module 'graphql' {
  interface GraphQLSchemaExtensions {
    /** The names of the types of custom kinds, by `APIVERSION KIND`. */
    customTypes?: Map<string, string>;
  }
  interface GraphQLFieldExtensions<_TSource, _TContext, _TArgs> {
    /** It asks another server each time. Only a live query may repeat that, and the field is then polled. */
    sendsRequest?: true;
    /** Why it is refused in a live query. */
    notLive?: string;
    /** Its value differs among callers with equal permissions, so they do not share a live query that selects it. */
    readsIdentity?: true;
    /** A subscription that sends an object again when a relation that is selected of it changes. */
    followsRelations?: true;
  }
  interface GraphQLArgumentExtensions {
    /** Why it is refused in a live query. */
    notLive?: string;
  }
}

export const builder = new SchemaBuilder<{
  Context: Context;
  DefaultFieldNullability: false;
  Scalars: {
    ID: { Input: string; Output: string };
    DateTime: { Input: Date; Output: Date | string };
    JSON: { Input: unknown; Output: unknown };
    StringMap: { Input: Record<string, string>; Output: Record<string, string> };
  };
}>({ defaultFieldNullability: false });

export type Types = typeof builder.$inferSchemaTypes;

export const QueryRef = builder.queryType({
  description: 'Reads. Kubernetes objects come from live mirrors, so a warm query sends no request.',
});
builder.mutationType({ description: 'Changes. Each one writes an activity entry, however it ends.' });
builder.subscriptionType({ description: 'Streams, over graphql-ws or server-sent events.' });
