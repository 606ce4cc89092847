/** Every type of entry: noun.pastTense. Webhooks and filters name them, so one is never renamed. */
// biome-ignore format: a line for each noun
const ACTIVITY_TYPES = [
  'alert.firing', 'alert.resolved',
  'alertRule.deleted', 'alertRule.set',
  'apiKey.created', 'apiKey.revoked',
  'build.requested',
  'cluster.recovered', 'cluster.registered', 'cluster.removed', 'cluster.unreachable', 'cluster.updated',
  'credential.created', 'credential.deleted', 'credential.updated',
  'cronJob.triggered',
  'deploy.promotionRequested', 'deploy.requested', 'deploy.rollbackRequested',
  'envGroup.deleted', 'envGroup.set',
  'grant.created', 'grant.deleted',
  'identityProvider.created', 'identityProvider.deleted', 'identityProvider.updated',
  'infra.destroyRequested', 'infra.provisionRequested', 'infra.updateRequested',
  'job.stopped',
  'namespace.created', 'namespace.expired',
  'node.cordoned', 'node.drainRequested',
  'pod.evicted', 'pod.executed',
  'project.created',
  'pullSecretPolicy.converged', 'pullSecretPolicy.deleted', 'pullSecretPolicy.failed', 'pullSecretPolicy.set',
  'pullSecrets.ensured',
  'registry.connected', 'registry.imported', 'registry.removed', 'registry.updated',
  'resource.applied', 'resource.deleted', 'resource.patched',
  'run.approved', 'run.cancelRequested', 'run.cancelled', 'run.failed', 'run.paused', 'run.succeeded',
  'terminal.closed', 'terminal.opened',
  'webhook.created', 'webhook.deleted', 'webhook.tested', 'webhook.updated',
  'webhookDelivery.retried',
  'workload.restarted', 'workload.scaled',
] as const;

export type ActivityType = (typeof ACTIVITY_TYPES)[number];

/** What selects a type in a list of types: itself, and a pattern such as `run.*`. */
export function selectorsOf(type: string): string[] {
  return [type, type.replace(/\..*/, '.*')];
}

export function selectsAnyType(selector: string): boolean {
  return ACTIVITY_TYPES.some((type) => selectorsOf(type).includes(selector));
}
