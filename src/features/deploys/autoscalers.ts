import type { Manifest } from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import { unless } from '../../lib/errors.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { DeployName } from './deploy.ts';
import { keyIn, namespaceOf } from './namespaces.ts';

/** What an autoscaler scales, as `PreflightResult.autoscaled` names it. */
export function scaleTargetOf(deploy: DeployName, autoscaler: Manifest): string {
  const [kind, name] = ['kind', 'name'].map((key) => valueAt(autoscaler, ['spec', 'scaleTargetRef', key]));
  return keyIn(deploy, namespaceOf(deploy, autoscaler), `${kind}/${name}`);
}

export async function listAutoscalers(client: ClusterClient, namespace: string): Promise<Manifest[]> {
  const kind = await client.kind('horizontalpodautoscalers.autoscaling');
  return [...((await unless(client.reader.list(kind, { namespace }), 'FORBIDDEN'))?.values() ?? [])];
}
