import { KINDS } from '../../kube/kinds.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { anonymous, requireRole } from '../access/caller.ts';
import { mention, POD_LOGS } from '../access/mentions.ts';
import type { Clusters } from '../clusters/clusters.ts';
import type { Registries } from '../registries/registries.ts';
import type { RunQueue } from '../runs/queue.ts';
import { checkTimeout, type Run } from '../runs/run.ts';
import type { BuildInput } from './build-run.ts';
import { type BuildSpecInput, readBuildSpec } from './build-spec.ts';
import type { BuildDetails } from './droplet.ts';
import { IMAGE } from './kpack.ts';
import { preflight } from './preflight.ts';

export const TIMEOUT_SECONDS = { default: 1800, max: 21_600 };

interface Dependencies {
  clusters: Clusters;
  registries: Registries;
  queue: RunQueue;
}

interface StartInput extends BuildSpecInput {
  cluster: string;
  registry: string;
  timeoutSeconds?: number;
  idempotencyKey?: string;
}

/** Starts builds, once the cluster is known to have all that they need. */
export class Builds {
  constructor(
    private readonly deps: Dependencies,
    private readonly defaultBuilder: string,
  ) {}

  async start(audit: AuditedMutation, input: StartInput): Promise<Run<BuildDetails>> {
    const { clusters, registries, queue } = this.deps;
    const { namespace, app, timeoutSeconds = TIMEOUT_SECONDS.default } = input;
    const client = await clusters.clientForMutation(audit, input.cluster);
    const { id: clusterId, projectId } = client.cluster.record;
    requireRole(audit.caller, 'DEVELOPER');
    await client.mayList(IMAGE, namespace);
    return queue.submit<BuildInput, BuildDetails>(audit, { projectId, mutation: 'buildStart', input }, async () => {
      const spec = readBuildSpec(input, this.defaultBuilder);
      checkTimeout(timeoutSeconds, TIMEOUT_SECONDS);
      const registry = await registries.require(audit.caller, projectId, input.registry);
      await preflight(client, spec, registry);
      return {
        kind: 'build',
        target: `build ${clusterId}/${namespace}/${app}`,
        name: app,
        clusterId,
        namespace,
        timeoutSeconds,
        mentions: [IMAGE, KINDS.Pod, KINDS.Event, POD_LOGS].map((what) => mention(what, namespace)),
        input: { caller: anonymous(audit.caller), clusterId, order: spec },
        details: { registryId: registry.id },
      };
    });
  }
}
