import { isDeepStrictEqual } from 'node:util';
import { isFields, type Manifest, typeOf, withAt } from '../../kube/manifests/manifest.ts';
import { withoutServerFields } from '../../kube/manifests/server-fields.ts';
import { valueAt } from '../../kube/objects.ts';
import { parseQuantity } from '../../kube/quantity.ts';
import { ENV_VERSIONS } from '../env-groups/versions.ts';
import { RESTARTED_AT } from '../workloads/actions.ts';
import { POD_ANNOTATIONS } from './desired.ts';

// Drift is measured from the API server's answer to the apply, and not from the manifest. The answer has the defaults,
// the quantities as the server spells them, and what admission has changed, so none of those can be taken for drift.

/** One object as a run applied it. */
export interface Applied {
  manifest: Manifest;
  /** See `serverPartOf`. Absent in a run of release 1. */
  serverPart?: object;
}

/** Kinds in which Kubernetes, or whatever injects certificates, sets fields after they have been applied. */
const FILLED_IN_LATER = new Set([
  ...['Pod', 'PersistentVolumeClaim', 'PersistentVolume', 'ServiceAccount', 'Node'],
  ...['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'].map(
    (kind) => `${kind}.admissionregistration.k8s.io`,
  ),
  ...['CustomResourceDefinition.apiextensions.k8s.io', 'APIService.apiregistration.k8s.io'],
]);

/** The top-level fields in which the server's answer differs from the manifest. One that it has dropped is null. */
export function serverPartOf(answer: Manifest, manifest: Manifest): object {
  const plain = withoutServerFields(answer);
  const differing = Object.keys({ ...manifest, ...plain })
    .map((key) => [key, valueAt(plain, [key]) ?? null] as const)
    .filter(([key, value]) => !isDeepStrictEqual(value, valueAt(manifest, [key])));
  return Object.fromEntries(differing);
}

/** An object as it is compared: without the server's fields, and without nulls, which versions of Kubernetes differ in. */
export function comparable(object: Manifest): Manifest {
  return JSON.parse(JSON.stringify(withoutServerFields(object), (_, value) => value ?? undefined));
}

/** What `live`, which is `comparable`, would be if nobody had changed it since it was applied. */
export function baselineOf({ manifest, serverPart }: Applied, live: Manifest): Manifest {
  const answer = comparable({ ...manifest, ...serverPart });
  const isFilledIn =
    FILLED_IN_LATER.has(typeOf(live)) ||
    valueAt(live, ['aggregationRule']) !== undefined ||
    valueAt(live, ['type']) === 'kubernetes.io/service-account-token';
  let baseline = serverPart && !isFilledIn ? answer : { ...live, ...overlaidFields(live, { ...answer }) };
  if (valueAt(live, ['aggregationRule'])) baseline = withAt(baseline, ['rules'], valueAt(live, ['rules']));

  // Controllers keep their notes in annotations, finalizers and owners, so only the manifest's annotations count.
  const isSecret = typeOf(live) === 'Secret';
  const applied = Object.entries((isSecret ? manifest : answer).metadata.annotations ?? {});
  const stated = applied.filter(([key]) => valueAt(manifest, ['metadata', 'annotations', key]) !== undefined);
  const annotations = { ...live.metadata.annotations, ...Object.fromEntries(stated) };
  baseline = { ...baseline, metadata: { ...live.metadata, labels: baseline.metadata.labels, annotations } };

  // The answer had a Secret's values masked. Those that the manifest does not set are not the deploy's.
  const keys = isSecret ? Object.keys(valueAt(baseline, ['data']) ?? {}) : [];
  for (const path of keys.map((key) => ['data', key]))
    baseline = withAt(baseline, path, valueAt(manifest, path) ?? valueAt(live, path) ?? '');

  // A restart changes these annotations, and is not drift.
  for (const path of [RESTARTED_AT, ENV_VERSIONS].map((key) => [...POD_ANNOTATIONS, key]))
    if (valueAt(live, path)) baseline = withAt(baseline, path, valueAt(live, path));
  return baseline;
}

function overlaidFields(live: unknown, stated: Record<string, unknown>): Record<string, unknown> {
  const entries = Object.entries(stated).map(([key, value]) => [key, overlaid(valueAt(live, [key]), value)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** `live` with the values that are stated, so that what has been added to it makes no difference. */
function overlaid(live: unknown, stated: unknown): unknown {
  // The server leaves out what is empty.
  if (live === undefined && (!stated || (typeof stated === 'object' && Object.keys(stated).length === 0))) return live;
  if (isFields(live) && isFields(stated)) return { ...live, ...overlaidFields(live, stated) };
  if (Array.isArray(live) && Array.isArray(stated))
    return [...stated.map((item, index) => overlaid(live[index], item) ?? item), ...live.slice(stated.length)];
  const amount = parseQuantity(stated);
  return amount !== undefined && amount === parseQuantity(live) ? live : stated;
}
