import type { Manifest } from '../../kube/manifests/manifest.ts';

export const DEPLOY_LABEL = 'fairlead.dev/deploy';
/** The deploy's namespace, on each of its objects that is not in it: deploys of one name in two namespaces are two. */
export const NAMESPACE_LABEL = 'fairlead.dev/deploy-namespace';

/** The deploy that an object belongs to, as `namespace/name`. */
export function owningDeploy({ metadata: { namespace, labels } }: Manifest): string | undefined {
  const name = labels?.[DEPLOY_LABEL];
  return name && `${labels[NAMESPACE_LABEL] ?? namespace}/${name}`;
}
