import { isFields } from '../../kube/manifests/manifest.ts';

/** The label by which a selector picks a namespace by its name. */
const NAME_LABEL = 'kubernetes.io/metadata.name';

/** Whether anything in `root` names the namespace: a field, a selector, a Service's address, or a service account. */
export function refersTo(root: unknown, namespace: string): boolean {
  // As in `db.staging.svc`, `db.staging:5432` and `system:serviceaccount:staging:web`.
  const inText = new RegExp(
    `\\w\\.${namespace}(?:\\.svc\\b|(?![\\w.-]))|system:serviceaccounts?:${namespace}(?![\\w-])`,
  );
  const refers = (value: unknown): boolean => {
    if (typeof value === 'string') return inText.test(value);
    if (Array.isArray(value)) return value.some(refers);
    if (!isFields(value)) return false;
    const named = [value.namespace, value.namespaces, value[NAME_LABEL], value.key === NAME_LABEL && value.values];
    return named.flat().includes(namespace) || Object.values(value).some(refers);
  };
  return refers(root);
}
