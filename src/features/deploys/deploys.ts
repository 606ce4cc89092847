import type { Sql } from '../../db/sql.ts';
import { KINDS } from '../../kube/kinds.ts';
import { NodeBudget } from '../../kube/manifests/yaml.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { isPrintable } from '../../lib/names.ts';
import type { Sealer } from '../../lib/sealer.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import type { Caller } from '../access/caller.ts';
import { findDroplet } from '../builds/droplet.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { pullSecretName } from '../pull-secrets/secret.ts';
import type { Registries } from '../registries/registries.ts';
import type { NewRun, RunQueue } from '../runs/queue.ts';
import { checkTimeout, type Run } from '../runs/run.ts';
import type { Runs } from '../runs/runs.ts';
import { subjectOf } from '../runs/scheduler.ts';
import { type App, type AppInput, checkLabel, readApp } from './app.ts';
import {
  type DeployDetails,
  type DeployInput,
  type DeployName,
  type DeployRun,
  isDeployRun,
  itemsOf,
  targetOf,
} from './deploy.ts';
import { lastInventory } from './inventory.ts';
import { mentionsOf, namespacesOf } from './namespaces.ts';
import { requireMayDeploy, requireSeesAll } from './permission.ts';
import { promoted, requireReadsSecrets } from './promotion.ts';
import { unseal } from './sealed.ts';
import { shapeDeploy, sourcesIn } from './shape.ts';

interface Dependencies {
  sql: Sql;
  sealer: Sealer;
  clusters: Clusters;
  registries: Registries;
  runs: Runs;
  queue: RunQueue;
}

interface RunOptions {
  dryRun?: boolean;
  prune?: boolean;
  requireApproval?: boolean;
  message?: string;
  idempotencyKey?: string;
}

export interface StartInput extends DeployName, RunOptions {
  cluster: string;
  apps: AppInput[];
  restart?: boolean;
  timeoutSeconds?: number;
}

interface RollbackInput extends RunOptions {
  to: string;
}

interface PromoteInput extends RunOptions {
  from: string;
  cluster: string;
  namespace: string;
  hosts?: Record<string, string>;
}

type DeployDraft = NewRun<DeployInput, DeployDetails>;

export const MAX_APPS = 100;
export const MAX_MESSAGE_LENGTH = 5000;
/** The default is longer than a Deployment's own progress deadline, whose diagnosis says more. */
export const TIMEOUT_SECONDS = { default: 900, max: 86_400 };

/** Starts deploy runs, once all has been checked that can be without the cluster. */
export class Deploys {
  constructor(
    private readonly deps: Dependencies,
    private readonly maxYamlNodes: number,
  ) {}

  async start(audit: AuditedMutation, input: StartInput): Promise<Run<DeployDetails>> {
    const client = await this.#clientFor(audit, input.cluster, input.namespace);
    const { id: clusterId, projectId } = client.cluster.record;
    const {
      namespace,
      name,
      restart = false,
      dryRun = false,
      prune = false,
      requireApproval,
      timeoutSeconds = TIMEOUT_SECONDS.default,
    } = input;
    return this.deps.queue.submit(audit, { projectId, mutation: 'deployStart', input }, async () => {
      checkLabel('name', name);
      checkTimeout(timeoutSeconds, TIMEOUT_SECONDS);
      const apps = await this.#readApps(client, input);
      const sources = await this.#pullSources(client);
      const { stages, skipped } = shapeDeploy(input, apps, sources);
      const registryIds = sourcesIn(itemsOf(stages), sources).map(({ id }) => id);
      return this.#checked(client, input, {
        kind: 'deploy',
        target: targetOf(clusterId, input, dryRun),
        name,
        clusterId,
        namespace,
        timeoutSeconds,
        input: { caller: audit.caller, stages, skipped, registryIds, restart, prune, requireApproval },
        details: detailsOf(input),
        uses: [...new Set(input.apps.flatMap(({ build }) => build ?? []))],
      });
    });
  }

  /** The earlier run's manifests are taken as they were shaped then, so nothing that they were made from need remain. */
  async rollback(audit: AuditedMutation, input: RollbackInput): Promise<Run<DeployDetails>> {
    const { runs, queue } = this.deps;
    const run = await runs.require(audit.caller, input.to);
    const { dryRun = false, requireApproval } = input;
    audit.note({ ...subjectOf(run), data: { deploy: run.name, to: run.id, dryRun: input.dryRun } });
    if (!isDeployRun(run)) throw notADeploy('to', run);
    const { kind, name, clusterId, namespace, timeoutSeconds, uses, projectId } = run;
    const client = await this.#clientFor(audit, clusterId, namespace);
    return queue.submit(audit, { projectId, mutation: 'deployRollback', input }, async () => {
      const { earlier, envVersions } = await this.#deployedBy(audit.caller, run, 'to', 'gone back to');
      const { prune = earlier.prune } = input;
      return this.#checked(client, run, {
        kind,
        target: targetOf(clusterId, run, dryRun),
        name,
        clusterId,
        namespace,
        timeoutSeconds,
        uses,
        input: { ...earlier, caller: audit.caller, restart: false, prune, requireApproval, envVersions },
        details: { ...detailsOf(input), rollbackTo: run.id },
      });
    });
  }

  /** The source is read with all of a person's grants, and the target is written with one. */
  async promote(audit: AuditedMutation, input: PromoteInput): Promise<Run<DeployDetails>> {
    const { runs, queue, clusters } = this.deps;
    const { namespace, hosts = {}, dryRun, requireApproval } = input;
    const client = await this.#clientFor(audit, input.cluster, namespace);
    const { id: clusterId, projectId } = client.cluster.record;
    return queue.submit(audit, { projectId, mutation: 'deployPromote', input }, async () => {
      const run = await runs.require(audit.sender, input.from);
      if (!isDeployRun(run)) throw notADeploy('from', run);
      const { kind, name, timeoutSeconds, uses } = run;
      audit.note({ data: { deploy: name, from: run.id } });
      const { earlier } = await this.#deployedBy(audit.sender, run, 'from', 'promoted');
      if (run.clusterId === clusterId && run.namespace === namespace)
        throw invalid('namespace', `run ${run.id} deployed there: to apply it again, use deployRollback`);
      const registries = await this.#pullSources(client);
      const { stages, skipped } = promoted(earlier, { from: run.namespace, to: namespace, hosts, registries });
      await requireReadsSecrets(clusters, audit.sender, run, earlier);
      const registryIds = sourcesIn(itemsOf(stages), registries).map(({ id }) => id);
      const [deploy, { prune = earlier.prune }] = [{ namespace, name }, input];
      return this.#checked(client, deploy, {
        kind,
        target: targetOf(clusterId, deploy, dryRun),
        name,
        clusterId,
        namespace,
        timeoutSeconds,
        uses,
        input: { caller: audit.caller, stages, skipped, registryIds, restart: false, prune, requireApproval },
        details: { ...detailsOf(input), promotedFrom: run.id },
      });
    });
  }

  /** The input of a run that can be applied again. `path` is the argument that names it. */
  async #deployedBy(caller: Caller, run: DeployRun, path: string, verb: string) {
    if (run.details.dryRun) throw invalid(path, `run ${run.id} was a dry run, and deployed nothing`);
    if (run.status !== 'SUCCEEDED')
      throw new Failure('CONFLICT', `run ${run.id} is ${run.status}, and only one that has SUCCEEDED can be ${verb}`);
    await requireSeesAll(this.deps.runs, caller, run);
    const { input, state } = await unseal(this.deps, run);
    return { earlier: input, envVersions: state?.facts.envVersions };
  }

  /** The registries with a login that the caller may use in the cluster's project. */
  async #pullSources({ caller, cluster }: ClusterClient) {
    return (await this.deps.registries.all(caller, cluster.record.projectId))
      .filter(({ login, credentialId }) => login ?? credentialId)
      .map((registry) => ({ ...registry, secretName: pullSecretName(registry) }));
  }

  /** The caller's client for the cluster. Asking it for a writer checks the role and the namespace. */
  async #clientFor(audit: AuditedMutation, cluster: string, namespace: string): Promise<ClusterClient> {
    const client = await this.deps.clusters.clientForMutation(audit, cluster);
    client.writer(audit, KINDS.Deployment, namespace);
    return client;
  }

  async #readApps({ caller, cluster }: ClusterClient, { apps: inputs, namespace, prune }: StartInput): Promise<App[]> {
    if (inputs.length > MAX_APPS) throw invalid('apps', `a deploy has at most ${MAX_APPS} apps`);
    if (inputs.length === 0 && !prune) throw invalid('apps', 'give at least one, or `prune` to take the deploy down');
    const budget = new NodeBudget(this.maxYamlNodes);
    const apps: App[] = [];
    for (const [index, input] of inputs.entries()) {
      if (apps.some(({ name }) => name === input.name))
        throw invalid(`apps.${index}.name`, `two apps are named "${input.name}"`);
      const built =
        input.build === undefined
          ? undefined
          : await findDroplet(this.deps.runs, caller, cluster.record.projectId, input.build);
      const isHere = built?.clusterId === cluster.id && built.namespace === namespace;
      const droplet = built && { ...built.droplet, pullSecrets: isHere ? built.droplet.pullSecrets : [] };
      apps.push(await readApp(`apps.${index}`, input, droplet, budget));
    }
    return apps;
  }

  /** The draft with its namespaces, once the caller is known to be allowed all of it. */
  async #checked(client: ClusterClient, deploy: DeployName, draft: DeployDraft): Promise<DeployDraft> {
    const { input, details } = draft;
    const items = itemsOf(input.stages);
    const inventory = input.prune ? await lastInventory(this.deps.sql, targetOf(client.cluster.id, deploy)) : [];
    await requireMayDeploy(client, { ...deploy, input, details, inventory });
    const others = [...namespacesOf(deploy, items).slice(1), ...inventory.flatMap(({ namespace }) => namespace ?? [])];
    return {
      ...draft,
      mentions: mentionsOf(deploy, items, inventory),
      details: { ...details, otherNamespaces: [...new Set(others)] },
    };
  }
}

function detailsOf({ dryRun = false, message }: RunOptions): DeployDetails {
  if (message !== undefined && message.length > MAX_MESSAGE_LENGTH)
    throw new Failure('LIMIT_EXCEEDED', `a message has at most ${MAX_MESSAGE_LENGTH} characters`);
  if (!isPrintable(message?.replace(/[\t\r\n]/g, '') ?? '')) throw invalid('message', 'it holds a control character');
  return { dryRun, message, changes: [] };
}

function notADeploy(path: string, { id, kind }: Run): Failure {
  return invalid(path, `run ${id} is not a deploy: its kind is ${kind}`);
}
