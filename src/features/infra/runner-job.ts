import type { V1Job } from '@kubernetes/client-node';
import { readBundle } from '../../lib/package-root.ts';
import { cacheSettings } from '../../tofu/files.ts';

export interface JobSettings {
  image: string;
  namespace: string;
  /** A PersistentVolumeClaim in that namespace, for the providers. */
  cacheClaim: string | undefined;
}

/** For OpenTofu to finish what it has begun, and for the runner to hand in the state. */
export const STOP_SECONDS = 300;
const KEEP_SECONDS = 3600;
const NOBODY = 65_532;

export const MANAGED = { 'app.kubernetes.io/managed-by': 'fairlead' };

/** It passes Pod Security's `restricted`. It starts suspended, until the Secret of its name has been made. */
export function runnerJob(name: string, { image, cacheClaim }: JobSettings, seconds: number): V1Job {
  const labels = { ...MANAGED, 'app.kubernetes.io/name': 'fairlead-runner' };
  const cache = cacheClaim ? [{ name: 'cache', persistentVolumeClaim: { claimName: cacheClaim } }] : [];
  const volumes = [{ name: 'work', emptyDir: {} }, { name: 'tmp', emptyDir: {} }, ...cache];
  const container = {
    name: 'runner',
    image,
    // The kubelet reads `$$` as `$`, and would replace `$(NAME)`.
    command: ['node', '--eval', readBundle('runner').replaceAll('$', () => '$$')],
    workingDir: '/work',
    envFrom: [{ secretRef: { name } }],
    env: Object.entries(cacheClaim ? cacheSettings('/cache') : {}).map(([key, value]) => ({ name: key, value })),
    volumeMounts: volumes.map((volume) => ({ name: volume.name, mountPath: `/${volume.name}` })),
    // AWS's provider alone is over 1 GiB, which is all that GKE Autopilot gives a pod that asks for no storage.
    resources: { requests: { cpu: '100m', memory: '512Mi', 'ephemeral-storage': '4Gi' }, limits: { memory: '2Gi' } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    terminationMessagePolicy: 'FallbackToLogsOnError',
  };
  const user = { runAsNonRoot: true, runAsUser: NOBODY, runAsGroup: NOBODY, fsGroup: NOBODY };
  return {
    metadata: { name, labels },
    spec: {
      suspend: true,
      backoffLimit: 0,
      podReplacementPolicy: 'Failed',
      activeDeadlineSeconds: seconds + STOP_SECONDS,
      ttlSecondsAfterFinished: KEEP_SECONDS,
      template: {
        metadata: { labels, annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } },
        spec: {
          restartPolicy: 'Never',
          automountServiceAccountToken: false,
          enableServiceLinks: false,
          terminationGracePeriodSeconds: STOP_SECONDS,
          securityContext: {
            ...user,
            fsGroupChangePolicy: 'OnRootMismatch',
            seccompProfile: { type: 'RuntimeDefault' },
          },
          containers: [container],
          volumes,
        },
      },
    },
  };
}
