import type { Kind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { Problem } from '../../lib/problem.ts';
import { quote } from '../workloads/diagnosis.ts';
import type { Pod } from '../workloads/workloads.ts';
import type { BuildSpec } from './build-spec.ts';

// What the gateway writes to kpack and reads from it, after kpack's `pkg/apis/build/v1alpha2` and its reconcilers.

const KPACK = { group: 'kpack.io', version: 'v1alpha2', singular: '', shortNames: [], verbs: ['get', 'list', 'watch'] };
export const IMAGE: Kind = { ...KPACK, kind: 'Image', plural: 'images', namespaced: true };
export const CLUSTER_BUILDER: Kind = { ...KPACK, kind: 'ClusterBuilder', plural: 'clusterbuilders', namespaced: false };

/** On all that a build makes. kpack copies an Image's labels to its pod, which no Service of the app may select. */
export const BUILD_LABEL = 'fairlead.dev/build';
const APP_LABEL = 'fairlead.dev/build-of';

export interface Image extends KubeObject {
  status?: {
    observedGeneration?: number;
    conditions?: { type: string; status: string; reason?: string; message?: string }[];
    latestImage?: string;
    latestStack?: string;
  };
}

export interface PushedImage {
  image: string;
  digest: string;
  stack?: string;
}

export interface ImageOptions {
  build: string;
  tag: string;
  serviceBindings: string[];
  timeoutSeconds: number;
}

/** kpack uses the name as a label's value, which has 63 characters at most. */
export function imageName(app: string, build: string): string {
  const suffix = build.replace('run_', '-');
  return app.slice(0, 63 - suffix.length) + suffix;
}

export function labelsFor(app: string, build: string): Record<string, string> {
  return { 'app.kubernetes.io/managed-by': 'fairlead', [APP_LABEL]: app, [BUILD_LABEL]: build };
}

export function imageFor(spec: BuildSpec, { build, tag, serviceBindings, timeoutSeconds }: ImageOptions) {
  const { app, source } = spec;
  return {
    metadata: { name: imageName(app, build), labels: labelsFor(app, build) },
    spec: {
      tag,
      imageTaggingStrategy: 'None',
      builder: { kind: CLUSTER_BUILDER.kind, name: spec.builder },
      serviceAccountName: spec.serviceAccount,
      source:
        'reference' in source
          ? { registry: { image: source.reference, imagePullSecrets: source.pullSecrets.map((name) => ({ name })) } }
          : { git: { url: source.url, revision: source.revision }, subPath: source.subPath },
      // Left out, it would be a new 2 GB volume that is deleted before any build has read it.
      cache: {},
      build: {
        // A kubelet expands $(NAME) in a value, and reads $$ as $.
        env: Object.entries(spec.env).map(([name, value]) => ({ name, value: value.replace(/\$(?=[$(])/g, '$$$$') })),
        services: serviceBindings.map((name) => ({ apiVersion: 'v1', kind: 'Secret', name })),
        // Ends the pod even if no gateway comes back to.
        buildTimeout: timeoutSeconds,
      },
    },
  };
}

/** The Image's result for its present spec, if any. `latestImage` alone says nothing: it survives a failure. */
export function resultOf({ metadata, status }: Image): PushedImage | Problem | undefined {
  if (!status || status.observedGeneration !== metadata.generation) return undefined;
  const ready = status.conditions?.find(({ type }) => type === 'Ready');
  if (ready?.status === 'False') return failureOf(ready.reason ?? 'no reason', ready.message);
  if (ready?.status !== 'True') return undefined;
  const { latestImage: image = '', latestStack } = status;
  const digest = image.split('@')[1];
  return digest ? { image, digest, stack: latestStack || undefined } : failureOf('Ready', 'but no image by digest');
}

/** kpack reports no failure for a source that it cannot resolve, as with an unusable SSH key: it tries for ever. */
export function unresolvedSource({ status }: Image): Problem[] {
  const isWaiting = status?.conditions?.some(({ type, reason }) => type === 'Ready' && reason === 'ResolverNotReady');
  const hint = "Check the git URL, and the Secret's key or password. The log of kpack's controller has the cause.";
  return isWaiting ? [{ code: 'SOURCE_NOT_RESOLVED', message: 'kpack cannot resolve the source', hint }] : [];
}

function failureOf(reason: string, said = ''): Problem {
  // kpack ends with a kubectl command for a pod that is about to be deleted.
  const words = quote(said.replace(/: For more info use .*/s, '').replaceAll('Error: ', ''));
  const message = `kpack reports ${reason}${words && `: ${words}`}`;
  return reason.startsWith('Builder')
    ? { code: 'BUILDER_NOT_READY', message, hint: '`kubectl describe clusterbuilder` says what it lacks.' }
    : { code: 'BUILD_FAILED', message, hint: "The run's log has the output of each step that ran." };
}

/** The build's newest pod. There can be several, since kpack builds again if the branch or the builder has moved. */
export function podOf(build: string, pods: Iterable<Pod>): Pod | undefined {
  const numberOf = ({ metadata }: Pod) => Number(metadata.labels?.['image.kpack.io/buildNumber']);
  const own = [...pods].filter((pod) => pod.metadata.labels?.[BUILD_LABEL] === build);
  return own.sort((a, b) => numberOf(a) - numberOf(b)).at(-1);
}

/** The first step prints the Image's settings, `env` and its values among them, each line after a tab. */
export function echoesInput({ step, text }: { step: string; text: string }): boolean {
  return step === 'prepare' && text.startsWith('\t');
}
