import { type GroupObjects, owned } from './group.ts';

/**
 * A deploy puts this on a pod template, so that a change to an env group replaces the pods. It holds `NAME=VERSION` for
 * each of the app's groups, with spaces between.
 */
export const ENV_VERSIONS = 'fairlead.dev/env-groups';

/** Changes whenever the group does. Undefined if the objects are no group. */
export function versionOf(objects: GroupObjects): string | undefined {
  const { ConfigMap, Secret } = owned(objects);
  return ConfigMap && `${ConfigMap.metadata.resourceVersion}/${Secret?.metadata.resourceVersion ?? ''}`;
}

/** The value of `ENV_VERSIONS` with another version for one group, if it names that group. */
export function withVersion(versions: string, name: string, version: string): string {
  return versions
    .split(' ')
    .map((each) => (each.startsWith(`${name}=`) ? `${name}=${version}` : each))
    .join(' ');
}
