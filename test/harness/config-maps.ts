import type { Kube } from '../../lab/kube.ts';
import type { KubeObject } from '../../src/kube/objects.ts';

const fieldSelector = 'metadata.name!=kube-root-ca.crt';

/** A new namespace's ConfigMaps, without the one that Kubernetes adds. `variables` select them. */
export async function configMaps(kube: Kube, ...names: string[]) {
  const namespace = await kube.createNamespace('changes');
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  const create = (name: string, labels = {}) => kube.post(path, { metadata: { name, labels } });
  for (const name of names) await create(name);
  return {
    namespace,
    variables: { namespace, fieldSelector },
    create,
    label: (name: string, labels: object) => kube.patch(`${path}/${name}`, { metadata: { labels } }),
    fill: (name: string, data: object) => kube.patch(`${path}/${name}`, { data }),
    remove: (name: string) => kube.delete(`${path}/${name}`),
    /** What `kubectl get` shows. */
    async listed() {
      const { items } = await kube.get<{ items: KubeObject[] }>(path, { query: { fieldSelector } });
      return items.map(({ metadata: { name, resourceVersion } }) => ({ name, resourceVersion }));
    },
  };
}
