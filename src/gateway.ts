import { join } from 'node:path';
import type { Features } from './api/builder.ts';
import { schemaWithCrds } from './api/custom-types/schema.ts';
import { Cloud } from './cloud/cloud.ts';
import type { Config } from './config.ts';
import { TableChanges } from './data/table-changes.ts';
import type { Database } from './db/database.ts';
import { NotifyListener } from './db/notify-listener.ts';
import { ReplicaLease } from './db/replica-lease.ts';
import { isSealedWith } from './db/sealed.ts';
import type { Sql } from './db/sql.ts';
import { enqueue, type Handler, Workers } from './db/workers.ts';
import { ApiKeys } from './features/access/api-keys.ts';
import { Projects } from './features/access/projects.ts';
import { Sessions } from './features/access/sessions.ts';
import { ActivityReader } from './features/activity/activity-reader.ts';
import { AuditLog } from './features/activity/audit-log.ts';
import { pruneActivity } from './features/activity/prune.ts';
import { AlertReader } from './features/alerts/alert-reader.ts';
import { AlertManager } from './features/alerts/manager.ts';
import { pruneAlerts } from './features/alerts/prune.ts';
import { AlertRepository } from './features/alerts/repository.ts';
import { AlertRules } from './features/alerts/rules.ts';
import { BuildRuns } from './features/builds/build-run.ts';
import { Builds } from './features/builds/builds.ts';
import { ClusterService } from './features/clusters/cluster-service.ts';
import { Clusters } from './features/clusters/clusters.ts';
import { EndpointResolver } from './features/clusters/endpoint-resolver.ts';
import { ReadableRows } from './features/clusters/readable-rows.ts';
import { CredentialSecrets } from './features/credentials/credential-secrets.ts';
import { Credentials } from './features/credentials/credentials.ts';
import { DeployReader } from './features/deploys/deploy-reader.ts';
import { DeployRuns } from './features/deploys/deploy-run.ts';
import { Deploys } from './features/deploys/deploys.ts';
import { Editor } from './features/edits/editor.ts';
import { Grants } from './features/identity/grants.ts';
import { People } from './features/identity/people.ts';
import { PersonSessions } from './features/identity/person-sessions.ts';
import { IdentityProviders } from './features/identity/providers.ts';
import { InfraRegistration } from './features/infra/infra-registration.ts';
import { InfraRuns } from './features/infra/infra-run.ts';
import { Infras } from './features/infra/infras.ts';
import { Launchers } from './features/infra/launchers.ts';
import { LocalLauncher } from './features/infra/local-launcher.ts';
import { Provisioner } from './features/infra/provisioner.ts';
import { Runners } from './features/infra/runners.ts';
import { LogTopics } from './features/logs/log-topics.ts';
import { LogSearcher } from './features/logs/search.ts';
import { DrainRuns } from './features/nodes/drain-run.ts';
import { Drains } from './features/nodes/drains.ts';
import { PullSecretManager } from './features/pull-secrets/manager.ts';
import { Policies } from './features/pull-secrets/policies.ts';
import { PullSecrets } from './features/pull-secrets/pull-secrets.ts';
import { PullSecretRepository } from './features/pull-secrets/repository.ts';
import { Logins } from './features/registries/logins.ts';
import { Registries } from './features/registries/registries.ts';
import { RegistryBrowser } from './features/registries/registry-browser.ts';
import { RegistryService } from './features/registries/registry-service.ts';
import { ChangeTopics } from './features/resources/change-topics.ts';
import { Namespaces } from './features/resources/namespaces.ts';
import { pruneRuns } from './features/runs/prune.ts';
import { RunQueue } from './features/runs/queue.ts';
import { Runs } from './features/runs/runs.ts';
import { RunScheduler } from './features/runs/scheduler.ts';
import { RunWorker } from './features/runs/worker.ts';
import { Searcher } from './features/search/search.ts';
import { SearchViews } from './features/search/search-views.ts';
import { Terminals } from './features/terminals/terminals.ts';
import { dispatcher } from './features/webhooks/dispatch.ts';
import { WebhookSender } from './features/webhooks/sender.ts';
import { Webhooks } from './features/webhooks/webhooks.ts';
import { Capacity } from './kube/cache/capacity.ts';
import { OwnKubeconfig } from './kube/kubeconfig/own-kubeconfig.ts';
import { Egress } from './lib/dialer.ts';
import { Failure } from './lib/errors.ts';
import { FairScheduler } from './lib/fair-scheduler.ts';
import { type Defer, startParts } from './lib/lifecycle.ts';
import type { Log } from './lib/log.ts';
import type { Sealer } from './lib/sealer.ts';
import { readOrCreateSecret } from './lib/secret-file.ts';
import { startTracing } from './server/plugins/tracing.ts';
import { startServer } from './server/server.ts';
import { openStorage, wrongKey } from './storage.ts';

export interface Gateway {
  /** Such as `http://127.0.0.1:4000`. */
  url: string;
  adminToken: string;
  /** Where the admin token is kept, unless it is a setting. */
  adminTokenFile: string | undefined;
  features: Features;
  /** Resolves if the gateway cannot go on, and should be stopped. */
  broken: Promise<Failure>;
  /** Lets running operations finish, and then stops every part. */
  stop(): Promise<void>;
}

interface Base {
  config: Config;
  log: Log;
  defer: Defer;
  database: Database;
  sql: Sql;
  sealer: Sealer;
  lease: ReplicaLease;
  egress: Egress;
  fairScheduler: FairScheduler;
  capacity: Capacity;
  tableChanges: TableChanges;
}

type CoreServices = Awaited<ReturnType<typeof createCoreServices>>;

const WEBHOOK_WORKERS = 50;
const EXPIRY_WORKERS = 10;
const HOUR_MS = 3_600_000;

export function startGateway(config: Config, log: Log): Promise<Gateway> {
  return startParts((defer) => assemble(config, log, defer));
}

async function assemble(config: Config, log: Log, defer: Defer): Promise<Omit<Gateway, 'stop'>> {
  const schema = await schemaWithCrds(config.crdFiles);
  const { database, sealer, broken } = await openStorage(config, log, defer);
  const { sql } = database;
  const adminTokenFile = join(config.dataDir, 'admin-token');
  const adminToken = config.adminToken ?? readOrCreateSecret(adminTokenFile);
  const lease = new ReplicaLease(database.leaseSql, config.leaseMs, log);
  await lease.acquire(config.databaseUrl === undefined);
  defer(() => lease.release());
  // Checked after taking the lease, because `rotate-key` refuses to start while a replica holds one.
  if (!(await isSealedWith(sql, sealer))) throw wrongKey(config);
  const egress = new Egress(config.egressAllow);
  defer(() => egress.close());

  const tableChanges = new TableChanges();
  await database.listen('tables', tableChanges.onNotify);
  database.onReachabilityChange(() => tableChanges.invalidate());
  const shared = { fairScheduler: new FairScheduler(), capacity: new Capacity(config.capacity), tableChanges };
  const base = { config, log, defer, database, sql, sealer, lease, egress, ...shared };
  const core = await createCoreServices(base);
  const { sessions, people, ...access } = await createAccess(base, core, adminToken);
  const pulling = await createPullSecrets(base, core);
  const { worker, ...running } = await createRuns(base, core, pulling.pullSecrets, () => server.url);
  const alerting = await createAlerts(base, core);
  const terminals = new Terminals({ ...core, sql, sessions, log }, config);
  const features: Features = { ...core, ...pulling, ...running, ...access, ...alerting, terminals };
  const tracing = await startTracing(config.env, log);
  defer(() => tracing?.stop());
  const plugins = tracing ? [tracing.plugin] : [];
  const server = await startServer(
    { schema, features, sessions, people, ping: database.ping, plugins, log, ...shared },
    config.server,
  );

  const tasks = {
    run: { concurrency: config.runs.concurrency, handle: worker.handle },
    webhook: { concurrency: WEBHOOK_WORKERS, handle: core.webhookSender.handle },
    expiry: { concurrency: EXPIRY_WORKERS, handle: core.namespaces.expire },
    prune: { concurrency: 1, handle: pruning(base) },
  };
  const workers = new Workers(database.workerLink, tasks, log);
  // Both stop at once, so that a job that is slow to end does not keep the port open.
  defer(() => Promise.all([server.stop(), workers.stop()]));
  await enqueue(sql, 'prune', 'all');
  const lostWorkers = workers.ended.then(() => new Failure('UNAVAILABLE', 'the workers have given up on the database'));
  return {
    url: server.url,
    adminToken,
    adminTokenFile: config.adminToken ? undefined : adminTokenFile,
    features,
    broken: Promise.race([broken, lease.keepRenewing(workers), lostWorkers]),
  };
}

/** The services that every feature builds on: projects, activity, clusters, cloud credentials and registries. */
async function createCoreServices(base: Base) {
  const { config, log, defer, database, sql, sealer, egress, capacity, fairScheduler, tableChanges } = base;
  const projects = await Projects.open(sql);
  const auditLog = new AuditLog(sql, projects.defaultId, dispatcher(config.chatWindowMs), log);
  const notifyListener = new NotifyListener();
  await database.listen('activity', notifyListener.onNotify);
  const webhooks = new Webhooks(sql, sealer, projects, egress);
  const webhookSender = new WebhookSender(sql, sealer, egress, config.webhookTimeoutMs);
  const credentials = new Credentials(sql, sealer, projects);
  const secrets = new CredentialSecrets(sql, sealer, new Cloud(config.clouds, config.cloudTimeoutMs));

  const ownKubeconfig = new OwnKubeconfig(config.env);
  const endpoints = new EndpointResolver(sealer, ownKubeconfig, secrets, egress);
  const clusters = new Clusters(sql, endpoints, { ...config.clusters, capacity }, fairScheduler, tableChanges);
  defer(() => clusters.close());
  const clusterService = new ClusterService(sql, projects, clusters, endpoints, credentials);
  try {
    const context = ownKubeconfig.currentContext();
    if (context) await clusterService.adopt(context);
    else log.info('there is no kubeconfig with a current context: add a cluster with clusterRegister');
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    log.warn(`the gateway's own kubeconfig is not used: ${error.message}`);
  }
  await database.listen('clusters', clusters.refresh);
  await clusters.refresh();

  const logins = new Logins(sql, sealer, secrets);
  const oci = {
    registries: new Registries(sql),
    logins,
    registryBrowser: new RegistryBrowser(logins, secrets, egress),
  };
  const registryService = new RegistryService({ sql, sealer, egress, projects, credentials, ...oci });

  const streams = {
    changeTopics: new ChangeTopics(config.clusters.idleMs, capacity),
    logTopics: new LogTopics(config.logs),
    logSearcher: new LogSearcher({ maxBytes: config.maxLogSearchBytes, maxMs: config.logSearchMs }),
    searcher: new Searcher(new SearchViews({ fairScheduler, capacity }), config.silenceMs),
  };
  const activityReader = new ActivityReader(sql, notifyListener, new ReadableRows(sql, clusters));
  const activity = { auditLog, activityReader, webhooks, webhookSender };
  const namespaces = new Namespaces({ sql, clusters, auditLog, log });
  return {
    projects,
    clusters,
    clusterService,
    namespaces,
    credentials,
    secrets,
    registryService,
    ...oci,
    ...activity,
    ...streams,
  };
}

/** Keys, people and their sessions. */
async function createAccess(
  { config, log, defer, database, sql, egress }: Base,
  { clusters }: CoreServices,
  adminToken: string,
) {
  const people = new People({ sql, egress, clusters }, config);
  const identityProviders = new IdentityProviders(sql, people.refresh);
  if (config.identityProvider) await identityProviders.adopt(config.identityProvider);
  await database.listen('grants', people.refresh);
  await people.refresh();
  const sessions = new Sessions(sql, adminToken, new PersonSessions(people), log);
  defer(() => sessions.close());
  await database.listen('api_keys', () => sessions.refresh());
  return {
    sessions,
    people,
    identityProviders,
    grants: new Grants(sql, people.refresh),
    apiKeys: new ApiKeys(sql, sessions, (key) => clusters.reviewedAmong(key)[0]?.record.name),
  };
}

async function createPullSecrets({ log, defer, database, sql, sealer, lease }: Base, core: CoreServices) {
  const { auditLog, clusters, registries, logins } = core;
  const repository = new PullSecretRepository(sql, sealer, auditLog);
  const manager = new PullSecretManager({ repository, lease, clusters, registries, logins, log });
  defer(() => manager.stop());
  await database.listen('pull_secrets', manager.onNotify);
  await database.listen('registries', () => manager.onNotify());
  return { pullSecrets: new PullSecrets(sql, registries, logins), policies: new Policies(sql, clusters, registries) };
}

async function createAlerts({ config, log, defer, database, sql, lease }: Base, core: CoreServices) {
  const repository = new AlertRepository(sql, core.auditLog);
  const manager = new AlertManager({ ...core, repository, lease, log, timings: config });
  defer(() => manager.stop());
  await database.listen('alert_rules', manager.onNotify);
  return {
    alertRules: new AlertRules({ ...core, sql }),
    alertReader: new AlertReader(sql, new ReadableRows(sql, core.clusters)),
  };
}

/** Runs and their kinds. `url` gives this replica's address, once it listens. */
async function createRuns(base: Base, core: CoreServices, pullSecrets: PullSecrets, url: () => string) {
  const { config, log, database, sql, sealer } = base;
  const { gracePeriodMs, approvalMs } = config.runs;
  const notifyListener = new NotifyListener();
  await database.listen('runs', notifyListener.onNotify);
  const [runs, infras, runners] = [
    new Runs(sql, notifyListener, new ReadableRows(sql, core.clusters)),
    new Infras(sql),
    new Runners(sql, sealer),
  ];

  const local = new LocalLauncher({ dataDir: config.dataDir, env: config.env, url });
  const launchers = new Launchers(core.clusters, local, config.runners);
  const deps = { ...core, sql, sealer, log, notifyListener, pullSecrets, runs, infras, runners, launchers };
  const kinds = {
    infra: new InfraRuns({ ...deps, registration: new InfraRegistration(deps) }, config.providerMirror),
    deploy: new DeployRuns(deps, gracePeriodMs),
    build: new BuildRuns(deps, gracePeriodMs),
    drain: new DrainRuns(core.clusters),
  };
  const scheduler = new RunScheduler(kinds, core.auditLog);
  const worker = new RunWorker({ ...deps, scheduler }, approvalMs);
  const queue = new RunQueue(sql, sealer, runs, scheduler, core.clusters, config.runs);
  const provisioner = new Provisioner({ ...deps, queue }, config.runners.timeoutSeconds);
  const deploys = new Deploys({ ...deps, queue }, config.maxYamlNodes);
  const builds = new Builds({ ...deps, queue }, config.builder);
  const [deployReader, editor] = [new DeployReader(deps), new Editor(core.clusters, config.maxYamlNodes)];
  return {
    worker,
    runs,
    scheduler,
    queue,
    infras,
    runners,
    provisioner,
    deploys,
    deployReader,
    editor,
    builds,
    drains: new Drains(queue),
  };
}

/** The job that deletes what is past its time, at each start and then every hour. */
function pruning({ config, sql }: Base): Handler {
  const daysAgo = (days: number) => new Date(Date.now() - days * 24 * HOUR_MS);
  return async (id, stopping) => {
    await pruneRuns(sql, daysAgo(config.runs.keepDays), stopping);
    await pruneActivity(sql, daysAgo(config.activityDays), stopping);
    await pruneAlerts(sql, daysAgo(config.activityDays), stopping);
    await enqueue(sql, 'prune', id, new Date(Date.now() + HOUR_MS));
  };
}
