import type { Kind } from '../../kube/kinds.ts';

// A run or an activity entry records the kinds that it tells of, so that a cluster's RBAC can decide who is shown it.

/** In place of a kind: pods' logs, and anything at all. */
export const [POD_LOGS, ANY_KIND] = ['log', '*'];

/** Such as `shop/Deployment.apps`, or `/Node.` for a cluster-wide kind. */
export function mention(what: Pick<Kind, 'kind' | 'group'> | string, namespace = ''): string {
  return `${namespace}/${typeof what === 'string' ? what : `${what.kind}.${what.group}`}`;
}
