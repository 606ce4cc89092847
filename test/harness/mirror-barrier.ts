import type { AnswerHook } from '../../lab/kube.ts';
import type { Mirror } from '../../src/kube/cache/mirror.ts';
import { KINDS } from '../../src/kube/kinds.ts';
import { type KubeObject, type Metadata, objectKey } from '../../src/kube/objects.ts';
import type { TestGateway } from './gateway.ts';

const PATH = /^\/(?:api|apis\/([^/]+))\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/?]+)(?:\/([^/?]+))?(?:\/status)?$/;

/**
 * Makes a direct request wait until the gateway's mirrors of `clusters` have seen its answer. So whatever a
 * test has written, or has seen a controller write, a query shows too, without polling.
 */
export function mirrorBarrier(gateway: TestGateway, clusters = ['lab']): AnswerHook {
  return async (method, path, answer) => {
    const [, group = '', namespace, plural, name = ''] = PATH.exec(path) ?? [];
    if (!plural) return;
    const waitFor = async (within: Partial<Metadata>, shows: (mirror: Mirror) => boolean) => {
      for (const mirror of clusters.flatMap(
        (name) => gateway.mirrorsOf(name)?.of({ ...KINDS.Pod, group, plural }) ?? [],
      )) {
        const covers = (['namespace', 'name'] as const).every(
          (key) => (mirror.scope[key] ?? within[key]) === within[key],
        );
        const isDone = () => mirror.state !== 'syncing' && (mirror.state !== 'live' || shows(mirror));
        if (covers) await mirror.progress.until(isDone);
      }
    };
    // An answer is an object, a list of them, or the Status of a deletion.
    const { items, details, ...object } = answer as KubeObject & { items?: KubeObject[]; details?: { uid?: string } };

    if (method === 'DELETE' && !items) {
      await waitFor({ namespace, name }, ({ store }) => {
        const { uid, deletionTimestamp } = store.get(objectKey(namespace, name))?.metadata ?? {};
        return uid !== (details?.uid ?? object.metadata.uid) || deletionTimestamp !== undefined;
      });
      return;
    }
    for (const { metadata } of items ?? [object]) {
      const version = metadata?.resourceVersion;
      if (version) await waitFor(metadata, (mirror) => mirror.hasSeen(version));
    }
  };
}
