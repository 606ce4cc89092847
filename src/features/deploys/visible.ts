import { groupOf, typeOf } from '../../kube/manifests/manifest.ts';
import { writeYaml } from '../../kube/manifests/write-yaml.ts';
import type { Permissions } from '../access/caller.ts';
import type { Run } from '../runs/run.ts';
import { CLUSTER_WIDE, mayRead, readerOf } from '../runs/visibility.ts';
import { type Change, shown } from '../writes/change.ts';
import type { Reading } from './contents.ts';
import { type DeployDetails, itemsOf } from './deploy.ts';
import { desired } from './desired.ts';
import { reasonToSkip } from './hooks.ts';
import { namespaceOf, visibleIn } from './namespaces.ts';

// What one caller is shown of a run's objects.

/** The changes that the reader may hear of, each with its namespace. `own` is the deploy's. */
export function visibleChanges(reader: Permissions, own: string | null, changes: Change[]): Change[] {
  return changes
    .filter((change) => mayRead(reader, { namespace: visibleIn(change) }))
    .map((change) => {
      if (change.isNamespaced) return { ...change, namespace: change.namespace ?? own ?? undefined };
      return reader.namespaces === null ? change : { ...change, diff: undefined };
    });
}

/**
 * A run's objects as YAML documents, with Secrets masked. Undefined until the cluster has accepted them all, since in a
 * Secret that it refuses a value may be under any key.
 */
export async function manifestsOf({ caller, runs, deployReader, budget }: Reading, run: Run<DeployDetails>) {
  const { input, state } = await deployReader.unseal(run);
  if (!state) return undefined;
  const { facts } = state;
  const target = {
    namespace: run.namespace ?? '',
    name: run.name,
    facts,
    restartedAt: input.restart ? run.createdAt.toISOString() : undefined,
  };
  // A run of release 1 has only its changes to say which kinds are namespaced.
  const changes = facts.clusterWide ? [] : await runs.changesOf(run);
  const reader = readerOf(caller, run);
  const documents: string[] = [];
  for (const item of itemsOf(input.stages).filter(
    (each) => !each.isRepeat && !reasonToSkip(run.details, each, facts),
  )) {
    const { manifest } = item;
    const isNamespaced = facts.clusterWide
      ? !facts.clusterWide.includes(typeOf(manifest))
      : changes.some(
          (change) => change.isNamespaced && change.kind === manifest.kind && change.group === groupOf(manifest),
        );
    if (!mayRead(reader, { namespace: isNamespaced ? namespaceOf(target, manifest) : CLUSTER_WIDE })) continue;
    await budget.nextTurn();
    documents.push(writeYaml(shown(desired(item, isNamespaced, undefined, target))));
  }
  return documents.join('---\n');
}
