import { KINDS } from '../../kube/kinds.ts';
import { valueAt } from '../../kube/objects.ts';
import { Failure, failedWith, invalid } from '../../lib/errors.ts';
import type { AuditedMutation, WriteContext } from '../access/audited-mutation.ts';
import { requireRole } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Resource } from '../resources/resource.ts';
import type { WorkloadOf } from './workloads.ts';

export interface Named {
  namespace: string;
  name: string;
}

/** kubectl's own, so that a restart by either replaces the other's mark. */
export const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';

export const RESTARTABLE = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps'];

export async function scaleWorkload(
  audit: AuditedMutation,
  client: ClusterClient,
  input: Named & { kind: string; replicas: number },
): Promise<Resource> {
  const { kind, writer } = await open(audit, client, input);
  if (input.replicas < 0) throw invalid('replicas', 'cannot be negative');
  await writer.scale(input.name, input.replicas).catch(async (error) => {
    if (!failedWith(error, 'NOT_FOUND')) throw error;
    // The API server answers alike for a missing object and a missing subresource.
    await writer.get(input.name);
    throw invalid('kind', `${kind.plural} cannot be scaled: they have no scale subresource`);
  });
  return { cluster: client.cluster, kind, object: await writer.get(input.name) };
}

/**
 * Changes the template, as `kubectl rollout restart` does, so that pods are replaced by the workload's own strategy.
 * `annotations` are set on the template in the same write.
 */
export async function restartWorkload(
  audit: WriteContext,
  client: ClusterClient,
  input: Named & { kind: string },
  annotations: Record<string, string> = {},
): Promise<Resource> {
  const { kind, writer } = await open(audit, client, input);
  if (!RESTARTABLE.includes(`${kind.kind}.${kind.group}`)) {
    throw invalid('kind', `${kind.plural} cannot be restarted: only deployments, statefulsets and daemonsets can`);
  }
  if (valueAt(await writer.get(input.name), ['spec', 'paused']) === true) {
    throw new Failure('CONFLICT', `Deployment "${input.name}" is paused: run \`kubectl rollout resume\` first`);
  }
  const template = { metadata: { annotations: { ...annotations, [RESTARTED_AT]: new Date().toISOString() } } };
  const object = await writer.patch(input.name, 'merge', { spec: { template } });
  return { cluster: client.cluster, kind, object };
}

/** Makes the Job that `kubectl create job --from` would, whatever the CronJob's `suspend` and `concurrencyPolicy`. */
export async function triggerCronJob(
  audit: AuditedMutation,
  client: ClusterClient,
  { namespace, name, jobName }: Named & { jobName?: string },
): Promise<Resource<WorkloadOf<'Job'>>> {
  const jobs = client.writer<WorkloadOf<'Job'>>(audit, KINDS.Job, namespace);
  const cronJobs = client.collection<WorkloadOf<'CronJob'>>(KINDS.CronJob, namespace);
  const { apiVersion, kind, metadata, spec } = await cronJobs.get(name);
  const template = spec?.jobTemplate;
  const object = await jobs.create({
    metadata: {
      ...(jobName === undefined ? { generateName: `${name}-manual-` } : { name: jobName }),
      labels: template?.metadata?.labels,
      annotations: { 'cronjob.kubernetes.io/instantiate': 'manual', ...template?.metadata?.annotations },
      ownerReferences: [{ apiVersion, kind, name, uid: metadata.uid, controller: true }],
    },
    spec: template?.spec,
  });
  audit.note({ data: { job: object.metadata.name } });
  return { cluster: client.cluster, kind: KINDS.Job, object };
}

async function open(audit: WriteContext, client: ClusterClient, input: Named & { kind: string }) {
  requireRole(audit.caller, 'DEVELOPER');
  const kind = await client.kind(input.kind);
  const writer = client.writer(audit, kind, input.namespace);
  if (!kind.namespaced) throw invalid('kind', `${kind.plural} are in no namespace, so they are not workloads`);
  audit.note({ data: { kind: kind.kind } });
  return { kind, writer };
}
