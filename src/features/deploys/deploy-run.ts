import type { Sql } from '../../db/sql.ts';
import { retryClusterOutages } from '../../kube/client/outages.ts';
import { KINDS } from '../../kube/kinds.ts';
import { unless } from '../../lib/errors.ts';
import { backgroundContext } from '../access/audited-mutation.ts';
import type { Clusters } from '../clusters/clusters.ts';
import type { LogTopics } from '../logs/log-topics.ts';
import type { PullSecrets } from '../pull-secrets/pull-secrets.ts';
import type { Registries } from '../registries/registries.ts';
import { linesOf, type RunKind } from '../runs/run.ts';
import { apply, writerOf } from './apply.ts';
import { changeOf, type Write } from './change.ts';
import {
  type DeployChange,
  type DeployContext,
  type DeployDetails,
  type DeployInput,
  type DeployState,
  type DeployTarget,
  isApplied,
  isDefinition,
  itemsOf,
  targetOf,
} from './deploy.ts';
import { dryRunAll } from './dry-run.ts';
import { inventoryOf, type Leftover, lastInventory, leftovers } from './inventory.ts';
import { withItemErrors } from './item-errors.ts';
import { JobStep } from './job.ts';
import { namespaceAmong, preflight } from './preflight.ts';
import { describeChange, record } from './progress.ts';
import { awaitDefinition, awaitRollouts } from './rollout.ts';

interface Dependencies {
  sql: Sql;
  clusters: Clusters;
  registries: Registries;
  pullSecrets: PullSecrets;
  logTopics: LogTopics;
}

/** Work that is safe to repeat, under the name that its lines have in the log. */
type Step = [name: string, work: () => Promise<Write> | Promise<void>];

/** Validates all of a deploy, and then takes its steps in order, counting each so that another worker can carry on. */
export class DeployRuns implements RunKind<DeployInput, DeployState, DeployDetails> {
  constructor(
    private readonly deps: Dependencies,
    private readonly gracePeriodMs: number,
  ) {}

  async perform(context: DeployContext) {
    const { run, input, signal } = context;
    const client = await this.deps.clusters.clientFor(input.caller, run.clusterId ?? '');
    const namespace = run.namespace ?? '';
    const target: DeployTarget = {
      ...{ client, namespace, name: run.name, items: itemsOf(input.stages) },
      facts:
        context.state?.facts ??
        (await retryClusterOutages(signal, () => preflight(client, { namespace, name: run.name }, input))),
      restartedAt: input.restart ? run.createdAt.toISOString() : undefined,
    };
    if (!context.state) await this.#validate(context, target);
    for (const [index, [name, work]] of (run.details.dryRun ? [] : this.#steps(context, target)).entries()) {
      if (index < (context.state?.done ?? 0)) continue;
      const write = await work();
      await record(context, { done: index + 1 }, name, write ? changeOf(write) : undefined);
    }
    return 'SUCCEEDED' as const;
  }

  /** Checks every object with a server-side dry run, and saves the inventory. A dry run does nothing else. */
  async #validate({ run, input, signal, save }: DeployContext, target: DeployTarget): Promise<void> {
    const { dryRun } = run.details;
    const earlier = await lastInventory(this.deps.sql, targetOf(target.client.cluster.id, target));
    const items = target.items.filter((item) => isApplied(run.details, item));
    const changes = await dryRunAll(target, items, dryRun, signal);
    const pruned = input.prune
      ? await retryClusterOutages(signal, () => leftovers(target.client, target, earlier, target.items))
      : [];
    const isImplied = !target.facts.hasNamespace && !namespaceAmong(items, target.namespace);
    const made = isImplied ? [await createNamespace(target, signal, { dryRun: 'All' })] : [];
    const all: DeployChange[] = [
      ...made.map((write) => changeOf(write, dryRun)),
      ...changes,
      ...pruned.map((each) => changeOf(deletionOf(each), dryRun)),
    ];
    const told = dryRun ? all.map((change) => `${describeChange(change)} (dry run)`) : [];
    await save({
      state: { facts: target.facts, done: 0 },
      details: dryRun ? { changes: all } : { inventory: inventoryOf(target.items, earlier) },
      lines: linesOf('validate', `Validated ${items.length} ${items.length === 1 ? 'object' : 'objects'}`, ...told),
    });
  }

  /**
   * The run's steps. They depend only on the input and the preflight, so every worker counts the same steps. A run can
   * outlive an upgrade, so a new kind of step must depend on something that older runs' state lacks.
   */
  #steps(context: DeployContext, target: DeployTarget): Step[] {
    const { input, signal } = context;
    const own = namespaceAmong(target.items, target.namespace);
    const steps: Step[] = [];
    if (own) steps.push(['namespace', () => apply(target, own, signal)]);
    else if (!target.facts.hasNamespace) steps.push(['namespace', () => createNamespace(target, signal)]);
    if (input.registryIds.length > 0) steps.push(['pull secrets', () => this.#ensurePullSecrets(context, target)]);
    for (const stage of input.stages) {
      const { app } = stage;
      for (const item of stage.items.filter((each) => each !== own && isApplied(context.run.details, each))) {
        const runJob = () => new JobStep(context, target, app, item).run(this.deps.logTopics, this.gracePeriodMs);
        steps.push([app, item.runs?.type === 'JOB' ? runJob : () => apply(target, item, signal)]);
        if (isDefinition(item.manifest)) steps.push([app, () => awaitDefinition(context, target, item)]);
      }
      steps.push([app, () => awaitRollouts(context, target, stage, this.gracePeriodMs)]);
    }
    if (input.prune) steps.push(['prune', () => prune(context, target)]);
    return steps;
  }

  /** A rollback may name a registry that has gone since, or that its starter may not use. */
  async #ensurePullSecrets(
    { input, run, signal, save }: DeployContext,
    { client, namespace }: DeployTarget,
  ): Promise<void> {
    const usable = await this.deps.registries.all(client.caller, run.projectId);
    const registries = usable.filter(({ id }) => input.registryIds.includes(id));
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

function deletionOf({ kind, live }: Leftover): Write {
  return { kind, name: live.metadata.name, before: live };
}

async function prune(context: DeployContext, target: DeployTarget): Promise<void> {
  const { signal, run } = context;
  const find = () => leftovers(target.client, target, run.details.inventory ?? [], target.items);
  for (const leftover of await retryClusterOutages(signal, find)) {
    const { name, uid } = leftover.live.metadata;
    const remove = () => unless(writerOf(target, leftover.kind).delete(name, { uid }), 'NOT_FOUND', 'CONFLICT');
    await withItemErrors({ manifest: leftover.live, origin: 'prune' }, () => retryClusterOutages(signal, remove));
    await record(context, {}, 'prune', changeOf(deletionOf(leftover)));
  }
  await context.save({ details: { inventory: inventoryOf(target.items) } });
}
