import { valueAt } from '../objects.ts';
import { type Manifest, typeOf, withoutAt } from './manifest.ts';

const METADATA = [
  ...['uid', 'resourceVersion', 'generation', 'selfLink', 'managedFields'],
  ...['creationTimestamp', 'deletionTimestamp', 'deletionGracePeriodSeconds'],
];
const ANNOTATIONS = [
  'kubectl.kubernetes.io/last-applied-configuration',
  'deployment.kubernetes.io/revision',
  'deprecated.daemonset.template.generation',
  'pv.kubernetes.io/bind-completed',
  'pv.kubernetes.io/bound-by-controller',
  'volume.kubernetes.io/selected-node',
];
const JOB_LABELS = ['controller-uid', 'job-name'].flatMap((name) => [name, `batch.kubernetes.io/${name}`]);

/** Whether the manifest was exported from a cluster, as by `kubectl get -o yaml`. */
function isExported(manifest: Manifest): boolean {
  return Boolean(valueAt(manifest, ['metadata', 'uid']));
}

/** The object without what a cluster has written into it, which would tie it to that one object's life. */
export function withoutServerFields(manifest: Manifest): Manifest {
  const removals: [path: string[], keys: string[]][] = [
    [[], ['status']],
    [['metadata'], METADATA],
    [['metadata', 'annotations'], ANNOTATIONS],
    ...(isExported(manifest) ? assigned(manifest) : []),
  ];
  return removals.reduce((rest, [path, keys]) => withoutAt(rest, path, keys), manifest);
}

/** The fields that the cluster assigns but an author may also write. They are removed only from an exported object. */
function assigned(manifest: Manifest): [path: string[], keys: string[]][] {
  const common: [string[], string[]] = [['metadata'], ['namespace', 'ownerReferences']];
  const spec = (key: string) => valueAt(manifest, ['spec', key]);
  switch (typeOf(manifest)) {
    case 'Service':
      return spec('clusterIP') === 'None' ? [common] : [common, [['spec'], ['clusterIP', 'clusterIPs']]];
    case 'PersistentVolumeClaim':
      return manifest.metadata.annotations?.['pv.kubernetes.io/bound-by-controller']
        ? [common, [['spec'], ['volumeName']]]
        : [common];
    case 'Job.batch':
      if (spec('manualSelector')) return [common];
      return [
        common,
        [['spec'], ['selector']],
        [['metadata', 'labels'], JOB_LABELS],
        [['spec', 'template', 'metadata', 'labels'], JOB_LABELS],
      ];
    default:
      return [common];
  }
}
