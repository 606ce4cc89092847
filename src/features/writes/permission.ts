import type { Kind } from '../../kube/kinds.ts';
import { type Manifest, podSpecPath } from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { requireAllowedObject, requireOpenAccount, requireOpenPriorityClass } from '../clusters/scoped-key-rules.ts';

/** Holds a caller for some namespaces to its rules, for each state of one object: as it is, and as it is to be. */
export async function requireAllowedObjects(client: ClusterClient, kind: Kind, namespace: string, objects: Manifest[]) {
  for (const object of objects) requireAllowedObject(client.caller, kind, object);
  for (const account of podFields(objects, 'serviceAccountName', 'serviceAccount'))
    await requireOpenAccount(client, namespace, account);
  for (const name of podFields(objects, 'priorityClassName')) await requireOpenPriorityClass(client, name);
}

/** The values that the pods of these objects have in these fields of their spec. */
function podFields(objects: Manifest[], ...fields: string[]): Set<string> {
  const specs = objects.map((object) => {
    const path = podSpecPath(object);
    return path && valueAt(object, path);
  });
  return new Set(
    specs
      .flatMap((spec) => fields.map((field) => valueAt(spec, [field])))
      .filter(Boolean)
      .map(String),
  );
}
