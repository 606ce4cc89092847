import type { Sql } from '../../db/sql.ts';
import { retryClusterOutages } from '../../kube/client/outages.ts';
import type { Sealer } from '../../lib/sealer.ts';
import { backgroundContext } from '../access/audited-mutation.ts';
import type { Caller } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import type { LogTopics } from '../logs/log-topics.ts';
import type { PullSecrets } from '../pull-secrets/pull-secrets.ts';
import { pullSecretName } from '../pull-secrets/secret.ts';
import type { Registries } from '../registries/registries.ts';
import { linesOf, type Run, type RunKind } from '../runs/run.ts';
import type { Runs } from '../runs/runs.ts';
import { createNamespace } from './create-namespace.ts';
import {
  type DeployContext,
  type DeployDetails,
  type DeployInput,
  type DeployName,
  type DeployRun,
  type DeployState,
  type DeployTarget,
  type Item,
  isDefinition,
  itemsOf,
  targetOf,
  workloadsAmong,
} from './deploy.ts';
import { reasonToSkip } from './hooks.ts';
import { isInstalled, lastInventory } from './inventory.ts';
import { JobStep } from './job.ts';
import { itemsIn, itemVisibleIn, namespaceAmong, namespacesOf, unlessOwn } from './namespaces.ts';
import { requireApprover } from './permission.ts';
import { preflight } from './preflight.ts';
import { prune } from './prune.ts';
import { awaitDefinition, awaitRollouts } from './rollout.ts';
import { sourcesIn } from './shape.ts';
import { type Step, takeSteps } from './steps.ts';
import { validate } from './validate.ts';

interface Dependencies {
  sql: Sql;
  sealer: Sealer;
  runs: Runs;
  clusters: Clusters;
  registries: Registries;
  pullSecrets: PullSecrets;
  logTopics: LogTopics;
}

/** Validates all of a deploy, waits for approval if it must, and then takes its steps. */
export class DeployRuns implements RunKind<DeployInput, DeployState, DeployDetails> {
  constructor(
    private readonly deps: Dependencies,
    private readonly gracePeriodMs: number,
  ) {}

  async perform(context: DeployContext) {
    const { run, input, state } = context;
    if (state?.isPlanOnly && !run.approvedAt) return 'AWAITING_APPROVAL' as const;
    // An approval may come a day later, so all is then looked at afresh.
    const facts = state?.isPlanOnly ? undefined : state?.facts;
    const client = await this.deps.clusters.clientFor(input.caller, run.clusterId ?? '');
    const deploy = { namespace: run.namespace ?? '', name: run.name };
    const target: DeployTarget = {
      ...deploy,
      client,
      items: itemsOf(input.stages),
      plan: state?.plan,
      facts: facts ?? (await this.#preflight(context, client, deploy)),
      restartedAt: input.restart ? run.createdAt.toISOString() : undefined,
    };
    if (!facts)
      await validate(context, target, await lastInventory(this.deps.sql, targetOf(client.cluster.id, deploy)));
    if (context.state?.isPlanOnly) return 'AWAITING_APPROVAL' as const;

    if (!run.details.dryRun) await takeSteps(context, target, this.#steps(context, target));
    return 'SUCCEEDED' as const;
  }

  planDigest({ details }: Run<DeployDetails>): string | undefined {
    return details.planDigest;
  }

  async requireApprover(caller: Caller, run: DeployRun): Promise<void> {
    await requireApprover(this.deps, await this.deps.clusters.clientFor(caller, run.clusterId), run);
  }

  otherNamespaces({ details }: Run<DeployDetails>): string[] {
    return details.otherNamespaces ?? [];
  }

  async #preflight({ input, signal }: DeployContext, client: ClusterClient, deploy: DeployName) {
    const installed = await isInstalled(this.deps.sql, targetOf(client.cluster.id, deploy));
    return retryClusterOutages(signal, () => preflight(client, deploy, input, installed));
  }

  /**
   * The run's steps. They depend only on the input and the preflight, so every worker counts the same steps. A run can
   * outlive an upgrade, so a new kind of step must depend on something that older runs' state lacks.
   */
  #steps({ input, run, signal }: DeployContext, target: DeployTarget): Step[] {
    const { client, facts } = target;
    const about = (name: string, item: Item) => ({ name, about: itemVisibleIn(target, item) });
    const first = namespacesOf(target, target.items).flatMap((name) => namespaceAmong(target.items, name) ?? []);
    const steps: Step[] = first.map((item) => ({ ...about('namespace', item), item }));
    if (!facts.hasNamespace && !namespaceAmong(first, target.namespace))
      steps.push({ name: 'namespace', work: () => createNamespace(target, signal) });

    for (const namespace of input.registryIds.length > 0 ? namespacesOf(target, workloadsAmong(target.items)) : []) {
      const work = (context: DeployContext) => this.#ensurePullSecrets(context, target, namespace);
      steps.push({ name: 'pull secrets', about: unlessOwn(target, namespace), work });
    }
    for (const { app, items } of input.stages) {
      for (const item of items.filter((each) => !first.includes(each) && !reasonToSkip(run.details, each, facts))) {
        const runJob = (context: DeployContext) =>
          new JobStep(context, target, app, item).run(this.deps.logTopics, this.gracePeriodMs);
        steps.push({ ...about(app, item), ...(item.runs?.type === 'JOB' ? { work: runJob } : { item }) });
        if (isDefinition(item.manifest))
          steps.push({ ...about(app, item), work: (context: DeployContext) => awaitDefinition(context, target, item) });
      }
      for (const namespace of namespacesOf(target, workloadsAmong(items))) {
        const stage = { app, items: itemsIn(target, namespace, items) };
        const work = (context: DeployContext) =>
          awaitRollouts(context, { client, namespace }, stage, this.gracePeriodMs);
        steps.push({ name: app, about: unlessOwn(target, namespace), work });
      }
    }
    if (input.prune) steps.push({ name: 'prune', work: (context) => prune(context, target) });
    return steps;
  }

  /** A rollback may name a registry that has gone since, or that its starter may not use. */
  async #ensurePullSecrets({ input, run, signal, save }: DeployContext, target: DeployTarget, namespace: string) {
    const { client } = target;
    const usable = (await this.deps.registries.all(client.caller, run.projectId))
      .filter(({ id }) => input.registryIds.includes(id))
      .map((registry) => ({ ...registry, secretName: pullSecretName(registry) }));
    const registries = sourcesIn(itemsIn(target, namespace, target.items), usable);
    const ensure = () => this.deps.pullSecrets.ensure(backgroundContext(client.caller), client, namespace, registries);
    const texts = (await retryClusterOutages(signal, ensure)).map(({ name }) => `Secret "${name}" is up to date`);
    await save({ lines: linesOf('pull secrets', ...texts) });
  }
}
