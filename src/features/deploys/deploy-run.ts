import type { Sql } from '../../db/sql.ts';
import { retryClusterOutages } from '../../kube/client/outages.ts';
import { KINDS } from '../../kube/kinds.ts';
import { unless } from '../../lib/errors.ts';
import { backgroundContext } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import type { LogTopics } from '../logs/log-topics.ts';
import type { PullSecrets } from '../pull-secrets/pull-secrets.ts';
import { pullSecretName } from '../pull-secrets/secret.ts';
import type { Registries } from '../registries/registries.ts';
import { linesOf, type Run, type RunKind } from '../runs/run.ts';
import { writerOf } from './apply.ts';
import { changeOf, type Write } from './change.ts';
import {
  type DeployContext,
  type DeployDetails,
  type DeployInput,
  type DeployName,
  type DeployState,
  type DeployTarget,
  type DeployWarning,
  type Item,
  isDefinition,
  itemsOf,
  targetOf,
  titleOf,
  workloadsAmong,
} from './deploy.ts';
import { dryRunAll } from './dry-run.ts';
import { reasonToSkip } from './hooks.ts';
import { inventoryOf, isInstalled, lastInventory } from './inventory.ts';
import { JobStep } from './job.ts';
import { itemsIn, itemVisibleIn, keyOf, namespaceAmong, namespacesOf, referenceTo, unlessOwn } from './namespaces.ts';
import { preflight } from './preflight.ts';
import { linesOfChange, withWarnings } from './progress.ts';
import { previewPrune, prune } from './prune.ts';
import { awaitDefinition, awaitRollouts } from './rollout.ts';
import { sourcesIn } from './shape.ts';
import { type Step, takeSteps } from './steps.ts';

interface Dependencies {
  sql: Sql;
  clusters: Clusters;
  registries: Registries;
  pullSecrets: PullSecrets;
  logTopics: LogTopics;
}

/** Validates all of a deploy, and then takes its steps. */
export class DeployRuns implements RunKind<DeployInput, DeployState, DeployDetails> {
  constructor(
    private readonly deps: Dependencies,
    private readonly gracePeriodMs: number,
  ) {}

  async perform(context: DeployContext) {
    const { run, input } = context;
    const client = await this.deps.clusters.clientFor(input.caller, run.clusterId ?? '');
    const deploy = { namespace: run.namespace ?? '', name: run.name };
    const target: DeployTarget = {
      ...{ ...deploy, client, items: itemsOf(input.stages) },
      facts: context.state?.facts ?? (await this.#preflight(context, client, deploy)),
      restartedAt: input.restart ? run.createdAt.toISOString() : undefined,
    };
    if (!context.state) await this.#validate(context, target);

    if (!run.details.dryRun) await takeSteps(context, target, this.#steps(context, target));
    return 'SUCCEEDED' as const;
  }

  otherNamespaces({ details }: Run<DeployDetails>): string[] {
    return details.otherNamespaces ?? [];
  }

  async #preflight({ input, signal }: DeployContext, client: ClusterClient, deploy: DeployName) {
    const installed = await isInstalled(this.deps.sql, targetOf(client.cluster.id, deploy));
    return retryClusterOutages(signal, () => preflight(client, deploy, input, installed));
  }

  /** Checks every object with a server-side dry run, and saves the inventory. A dry run does nothing else. */
  async #validate(context: DeployContext, target: DeployTarget): Promise<void> {
    const { run, input, signal, save } = context;
    const { dryRun } = run.details;
    const earlier = await lastInventory(this.deps.sql, targetOf(target.client.cluster.id, target));
    const items = target.items.filter((item) => !reasonToSkip(run.details, item, target.facts));
    const applied = await dryRunAll(target, items, dryRun, signal);
    const pruned = input.prune ? await previewPrune(context, target, earlier) : { changes: [], warnings: [] };
    const isImplied = !target.facts.hasNamespace && !namespaceAmong(items, target.namespace);
    const made = isImplied ? [changeOf(await createNamespace(target, signal, { dryRun: 'All' }), dryRun)] : [];
    const changes = [...made, ...applied.changes, ...pruned.changes];
    const found = [...itemWarnings(context, target, items), ...applied.warnings, ...pruned.warnings];
    const { warnings, lines } = withWarnings(run.details, 'validate', found);
    await save({
      state: { facts: target.facts, done: 0 },
      details: { warnings, ...(dryRun ? { changes } : { inventory: inventoryOf(target, target.items, earlier) }) },
      lines: [
        ...linesOf('validate', `Validated ${items.length} ${items.length === 1 ? 'object' : 'objects'}`),
        ...(dryRun ? changes.flatMap((change) => linesOfChange('validate', change, ' (dry run)')) : []),
        ...lines,
      ],
    });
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

/** Creates the deploy's namespace. It does not get the deploy's label, since others will share it. */
async function createNamespace(target: DeployTarget, signal: AbortSignal, query?: { dryRun: 'All' }): Promise<Write> {
  const [kind, name] = [KINDS.Namespace, target.namespace];
  const manifest = { apiVersion: 'v1', kind: kind.kind, metadata: { name } };
  await retryClusterOutages(signal, () => unless(writerOf(target, kind).create(manifest, query), 'CONFLICT'));
  return { kind, name, after: manifest };
}

/** Says which items are skipped, and which of the `applied` ones are not taken as written. */
function itemWarnings({ run, input }: DeployContext, target: DeployTarget, applied: Item[]): DeployWarning[] {
  const keys = new Set(applied.map(({ manifest }) => keyOf(referenceTo(target, manifest))));
  return [...(input.skipped ?? []), ...target.items].flatMap((item) => {
    const isApplied = keys.has(keyOf(referenceTo(target, item.manifest)));
    const text = isApplied ? item.warning : `skipped, since ${reasonToSkip(run.details, item, target.facts)}`;
    return text ? { message: `${titleOf(item.manifest)}: ${text}`, namespace: itemVisibleIn(target, item) } : [];
  });
}
