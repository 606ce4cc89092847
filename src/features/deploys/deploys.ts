import type { Sql } from '../../db/sql.ts';
import { KINDS } from '../../kube/kinds.ts';
import { NodeBudget } from '../../kube/manifests/yaml.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import type { Sealer } from '../../lib/sealer.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { findDroplet } from '../builds/droplet.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { requirePodSecurity } from '../clusters/scoped-key-rules.ts';
import { pullSecretName } from '../pull-secrets/secret.ts';
import type { Registries } from '../registries/registries.ts';
import type { NewRun, RunQueue } from '../runs/queue.ts';
import { checkTimeout, type Run, sealContext } from '../runs/run.ts';
import type { Runs } from '../runs/runs.ts';
import { subjectOf } from '../runs/scheduler.ts';
import { mayRead } from '../runs/visibility.ts';
import { type App, type AppInput, checkLabel, readApp } from './app.ts';
import {
  type DeployDetails,
  type DeployInput,
  type DeployName,
  type DeployState,
  itemsOf,
  targetOf,
} from './deploy.ts';
import { findItem, requireRights } from './find.ts';
import { reasonToSkip } from './hooks.ts';
import { lastInventory, leftovers } from './inventory.ts';
import { withItemErrors } from './item-errors.ts';
import { mentionsOf, namespacesOf, visibleIn } from './namespaces.ts';
import { shapeDeploy, sourcesIn } from './shape.ts';

interface Dependencies {
  sql: Sql;
  sealer: Sealer;
  clusters: Clusters;
  registries: Registries;
  runs: Runs;
  queue: RunQueue;
}

export interface StartInput extends DeployName {
  cluster: string;
  apps: AppInput[];
  restart?: boolean;
  dryRun?: boolean;
  prune?: boolean;
  timeoutSeconds?: number;
  idempotencyKey?: string;
}

interface RollbackInput {
  to: string;
  dryRun?: boolean;
  prune?: boolean;
  idempotencyKey?: string;
}

type DeployDraft = NewRun<DeployInput, DeployDetails>;

export const MAX_APPS = 100;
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
      timeoutSeconds = TIMEOUT_SECONDS.default,
    } = input;
    return this.deps.queue.submit(audit, { projectId, mutation: 'deployStart', input }, async () => {
      checkLabel('name', name);
      checkTimeout(timeoutSeconds, TIMEOUT_SECONDS);
      const apps = await this.#readApps(client, input);
      const sources = (await this.deps.registries.all(audit.caller, projectId))
        .filter(({ login, credentialId }) => login ?? credentialId)
        .map((registry) => ({ ...registry, secretName: pullSecretName(registry) }));
      const { stages, skipped } = shapeDeploy(input, apps, sources);
      const registryIds = sourcesIn(itemsOf(stages), sources).map(({ id }) => id);
      return this.#checked(client, input, {
        ...{ kind: 'deploy', target: targetOf(clusterId, input, dryRun), name, clusterId, namespace, timeoutSeconds },
        input: { caller: audit.caller, stages, skipped, registryIds, restart, prune },
        details: { dryRun, changes: [] },
        uses: [...new Set(input.apps.flatMap(({ build }) => build ?? []))],
      });
    });
  }

  /** The earlier run's manifests are taken as they were shaped then, so nothing that they were made from need remain. */
  async rollback(audit: AuditedMutation, input: RollbackInput): Promise<Run<DeployDetails>> {
    const { runs, queue, sealer } = this.deps;
    const run = await runs.require(audit.caller, input.to);
    const { dryRun = false } = input;
    audit.note({ ...subjectOf(run), data: { deploy: run.name, to: run.id, dryRun: input.dryRun } });
    if (!isDeploy(run)) throw invalid('to', `run ${run.id} is not a deploy: its kind is ${run.kind}`);
    const { kind, name, clusterId, namespace, timeoutSeconds, uses, projectId } = run;
    const client = await this.#clientFor(audit, clusterId, namespace);
    return queue.submit(audit, { projectId, mutation: 'deployRollback', input }, async () => {
      if (run.details.dryRun) throw invalid('to', `run ${run.id} was a dry run, and deployed nothing`);
      const stored = await runs.stored(run);
      if (run.status !== 'SUCCEEDED' || !stored.state) {
        throw new Failure(
          'CONFLICT',
          `run ${run.id} is ${run.status}, and only one that has SUCCEEDED can be gone back to`,
        );
      }
      // A later refusal would name the object.
      const applied = (await runs.changesOf(run)).filter(({ action }) => action !== 'DELETED');
      if (!applied.every((change) => mayRead(audit.caller, { namespace: visibleIn(change) })))
        throw new Failure('FORBIDDEN', `run ${run.id} deployed objects outside the key's namespaces`);

      const earlier = sealer.openJson<DeployInput>(sealContext('input', run.id), stored.input);
      const { envVersions } = sealer.openJson<DeployState>(sealContext('state', run.id), stored.state).facts;
      const { prune = earlier.prune } = input;
      return this.#checked(client, run, {
        ...{ kind, target: targetOf(clusterId, run, dryRun), name, clusterId, namespace, timeoutSeconds, uses },
        input: { ...earlier, caller: audit.caller, restart: false, prune, envVersions },
        details: { dryRun, rollbackTo: run.id, changes: [] },
      });
    });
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
    await requireRights(client, deploy, items);
    // The run checks again, since it may start much later.
    if (client.caller.namespaces !== null) {
      for (const namespace of namespacesOf(deploy, items)) await requirePodSecurity(client, namespace);
      for (const item of items.filter((each) => !reasonToSkip(details, each)))
        await withItemErrors(item, () => findItem(client, deploy, item, items));
      await leftovers(client, deploy, inventory, items);
    }
    const others = [...namespacesOf(deploy, items).slice(1), ...inventory.flatMap(({ namespace }) => namespace ?? [])];
    return {
      ...draft,
      mentions: mentionsOf(deploy, items, inventory),
      details: { ...details, otherNamespaces: [...new Set(others)] },
    };
  }
}

function isDeploy(run: Run): run is Run<DeployDetails> & { clusterId: string; namespace: string } {
  return run.kind === 'deploy';
}
