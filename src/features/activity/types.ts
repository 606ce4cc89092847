/** Every type of entry: noun.pastTense. Webhooks and filters name them, so one is never renamed. */
// biome-ignore format: a line for each noun
const ACTIVITY_TYPES = [
  'apiKey.created', 'apiKey.revoked',
  'build.requested',
  'cluster.registered', 'cluster.removed', 'cluster.updated',
  'credential.created', 'credential.deleted', 'credential.updated',
  'cronJob.triggered',
  'deploy.requested', 'deploy.rollbackRequested',
  'envGroup.deleted', 'envGroup.set',
  'grant.created', 'grant.deleted',
  'identityProvider.created', 'identityProvider.deleted', 'identityProvider.updated',
  'infra.destroyRequested', 'infra.provisionRequested', 'infra.updateRequested',
  'job.stopped',
  'namespace.created', 'namespace.expired',
  'pod.executed',
  'project.created',
  'pullSecretPolicy.converged', 'pullSecretPolicy.deleted', 'pullSecretPolicy.failed', 'pullSecretPolicy.set',
  'pullSecrets.ensured',
  'registry.connected', 'registry.imported', 'registry.removed', 'registry.updated',
  'resource.deleted',
  'run.approved', 'run.cancelRequested', 'run.cancelled', 'run.failed', 'run.paused', 'run.succeeded',
  'terminal.closed', 'terminal.opened',
  'webhook.created', 'webhook.deleted',
  'webhookDelivery.retried',
  'workload.restarted', 'workload.scaled',
] as const;

export type ActivityType = (typeof ACTIVITY_TYPES)[number];

export function isActivityType(text: string): text is ActivityType {
  return ACTIVITY_TYPES.some((type) => type === text);
}
