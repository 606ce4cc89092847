import { randomBytes } from 'node:crypto';

/** Every id starts with its type's prefix and an underscore. No name may start that way, so the two never collide. */
export const ID_PREFIXES = {
  Project: 'prj',
  ApiKey: 'key',
  Activity: 'act',
  Cluster: 'cls',
  Resource: 'res',
  EnvGroup: 'env',
  Webhook: 'whk',
  WebhookDelivery: 'dlv',
  Credential: 'crd',
  Registry: 'reg',
  PullSecretPolicy: 'psp',
  Infra: 'inf',
  Run: 'run',
  Deploy: 'dep',
  HelmRelease: 'hlm',
  IdentityProvider: 'idp',
  Grant: 'grt',
  AlertRule: 'alr',
  Alert: 'alt',
} as const;

export type IdType = keyof typeof ID_PREFIXES;

/** An id for a stored row. */
export function newId(type: IdType): string {
  return `${ID_PREFIXES[type]}_${randomBytes(10).toString('hex')}`;
}

/** An id for something that lives in a cluster: it spells out where to look. No part may hold a slash. */
export function composeId(type: IdType, parts: string[]): string {
  return `${ID_PREFIXES[type]}_${Buffer.from(parts.join('/')).toString('base64url')}`;
}

export function idParts(id: string): string[] {
  return Buffer.from(id.slice(id.indexOf('_') + 1), 'base64url')
    .toString()
    .split('/');
}

export function isId(type: IdType, text: string): boolean {
  return text.startsWith(`${ID_PREFIXES[type]}_`);
}
