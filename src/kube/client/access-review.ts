import type { Kind } from '../kinds.ts';
import type { Transport } from './client.ts';
import type { Subject } from './impersonation.ts';

/** Something that RBAC allows or not. Without a namespace it is about all of them, or about a cluster-wide kind. */
export interface Action {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
}

export function actionOn(
  verb: string,
  kind: Kind,
  namespace?: string,
  more?: Pick<Action, 'subresource' | 'name'>,
): Action {
  // The API server takes a Namespace to be in itself.
  const within = kind.namespaced
    ? namespace
    : kind.plural === 'namespaces' && kind.group === ''
      ? more?.name
      : undefined;
  return { verb, group: kind.group, resource: kind.plural, namespace: within, ...more };
}

/** Impersonation adds this group by itself, and a review does not. */
export function groupsOf({ groups }: Subject): string[] {
  return [...groups, 'system:authenticated'];
}

/** Asks the API server, which alone knows what all of its authorizers say. */
export async function review(client: Transport, subject: Subject, resourceAttributes: Action): Promise<boolean> {
  const spec = { user: subject.user, groups: groupsOf(subject), resourceAttributes };
  const body = { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview', spec };
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  return (await client.json<{ status: { allowed: boolean } }>({ method: 'POST', path, body })).status.allowed;
}

export function describeAction({ verb, group, resource, subresource, namespace }: Action): string {
  const what = [[resource, group].filter(Boolean).join('.'), subresource].filter(Boolean).join('/');
  return `${verb} ${what}${namespace ? ` in "${namespace}"` : ''}`;
}
