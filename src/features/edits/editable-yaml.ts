import { withoutAt } from '../../kube/manifests/manifest.ts';
import { writeYaml } from '../../kube/manifests/write-yaml.ts';
import type { KubeObject } from '../../kube/objects.ts';

/** An object without what no edit can change. Its uid and resourceVersion stay, and tie the edit to what was read. */
export function editableYaml(object: KubeObject): string {
  return writeYaml(withoutAt(withoutAt(object, [], ['status']), ['metadata'], ['creationTimestamp', 'generation']));
}
