import { actionOn } from '../../kube/client/access-review.ts';
import { KINDS, OTHER_KINDS } from '../../kube/kinds.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { mention } from '../access/mentions.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { RunQueue } from '../runs/queue.ts';
import { checkTimeout, type Run } from '../runs/run.ts';
import { nodeWriter } from './cordon.ts';
import type { DrainDetails } from './drain-run.ts';

interface DrainInput {
  name: string;
  force?: boolean;
  dryRun?: boolean;
  timeoutSeconds?: number;
  idempotencyKey?: string;
}

export const DRAIN_SECONDS = { default: 900, max: 86_400 };

const MENTIONS = [KINDS.Node, KINDS.Pod, KINDS.DaemonSet, OTHER_KINDS.PodDisruptionBudget].map((kind) => mention(kind));

/** Starts drain runs. */
export class Drains {
  constructor(private readonly queue: RunQueue) {}

  start(audit: AuditedMutation, client: ClusterClient, input: DrainInput): Promise<Run<DrainDetails>> {
    const nodes = nodeWriter(audit, client);
    const { id: clusterId, projectId } = client.cluster.record;
    const { name, force = false, dryRun = false, timeoutSeconds = DRAIN_SECONDS.default } = input;
    return this.queue.submit(audit, { projectId, mutation: 'nodeDrain', input }, async () => {
      checkTimeout(timeoutSeconds, DRAIN_SECONDS);
      // Asked now, so that a person who could not finish does not leave the node cordoned.
      await client.rbac?.require(actionOn('patch', KINDS.Node, undefined, { name }));
      await client.rbac?.require(actionOn('list', KINDS.Pod));
      await client.rbac?.require(actionOn('create', KINDS.Pod, undefined, { subresource: 'eviction' }));
      await nodes.get(name);
      return {
        kind: 'drain',
        // A dry run does not wait behind a drain.
        target: `${dryRun ? 'dry-drain' : 'drain'} ${clusterId} ${name}`,
        name,
        clusterId,
        timeoutSeconds,
        mentions: MENTIONS,
        input: { caller: audit.caller },
        details: { force, dryRun },
      };
    });
  }
}
