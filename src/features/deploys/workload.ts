import { z } from 'zod';
import {
  type Manifest,
  mergedAt,
  podSpecPath,
  withAt,
  withoutAt,
  withoutNulls,
} from '../../kube/manifests/manifest.ts';
import { checked, type ParsedManifest, textMap } from '../../kube/manifests/read-manifests.ts';
import { valueAt } from '../../kube/objects.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { covers, parseImage, type RegistryAddress } from '../../oci/address.ts';
import type { App } from './app.ts';

// How an app's fields are set into the object that runs it.

export interface PullSource extends RegistryAddress {
  secretName: string;
}

const named = z.looseObject({ name: z.string() });
const containerSchema = z.looseObject({
  name: z.string().optional(),
  image: z.string().optional(),
  env: z.array(named).optional(),
  envFrom: z.array(z.unknown()).optional(),
  ports: z.array(z.looseObject({})).optional(),
  resources: z.looseObject({}).optional(),
  readinessProbe: z.looseObject({}).optional(),
});
const specSchema = z.looseObject({
  selector: z.looseObject({ matchLabels: textMap, matchExpressions: z.array(z.unknown()).optional() }).optional(),
  template: z
    .looseObject({
      metadata: z.looseObject({ labels: textMap }).optional(),
      spec: z.looseObject({ containers: z.array(containerSchema).optional() }).optional(),
    })
    .optional(),
});
type Container = z.infer<typeof containerSchema>;

/** A pod with no probe is ready as soon as it starts, so it must also stay up this long. */
const MIN_READY_SECONDS = 5;

/** The part of a manifest's spec that `schema` describes. */
export function specOf<T>(schema: z.ZodType<T>, { manifest, location }: ParsedManifest): T {
  return checked(schema, withoutNulls(valueAt(manifest, ['spec']) ?? {}), () => location, ['spec']);
}

/** What an app runs as if its manifests do not say. */
export function defaultWorkload({ type, name, port }: App): Manifest {
  const metadata = { name };
  if (type === 'JOB') return { apiVersion: 'batch/v1', kind: 'Job', metadata };
  const readinessProbe = { tcpSocket: { port }, periodSeconds: 3 };
  const spec = {
    strategy: { rollingUpdate: { maxUnavailable: 0, maxSurge: '25%' } },
    ...(port
      ? { template: { spec: { containers: [{ name, readinessProbe }] } } }
      : { minReadySeconds: MIN_READY_SECONDS }),
  };
  return withAt({ apiVersion: 'apps/v1', kind: 'Deployment', metadata }, ['spec'], spec);
}

/** `identity` is the labels that tell the app's pods from all others. */
export function shapeWorkload(app: App, parsed: ParsedManifest, identity: Record<string, string>): Manifest {
  const { selector, template = {}, ...spec } = specOf(specSchema, parsed);
  if (app.replicas !== undefined && parsed.manifest.kind === 'DaemonSet')
    throw invalid(`${app.path}.replicas`, 'a DaemonSet has one pod on each node');
  const containers = template.spec?.containers?.length ? template.spec.containers : [{}];
  const main = containers.find(({ name }) => name === app.name) ?? containers[0];
  const labelled = (own?: Record<string, string>) => ({ 'app.kubernetes.io/name': app.name, ...own, ...identity });
  const metadata = {
    ...template.metadata,
    labels: { ...labelled(template.metadata?.labels), ...selector?.matchLabels },
  };
  const pod = {
    ...template.spec,
    containers: containers.map((each) => (each === main ? shapeContainer(app, each) : each)),
  };
  // A selector cannot change, so the author's stays: the object may be there already.
  const selects = Object.keys(selector?.matchLabels ?? {}).length > 0 || selector?.matchExpressions?.length;
  const shaped =
    app.type === 'JOB'
      ? {
          backoffLimit: 0,
          ...spec,
          ...(selects && { selector }),
          template: { ...template, metadata, spec: { ...pod, restartPolicy: 'Never' } },
        }
      : {
          ...spec,
          ...(app.replicas !== undefined && { replicas: app.replicas }),
          selector: selects ? selector : { matchLabels: identity },
          template: { ...template, metadata, spec: pod },
        };
  const { manifest } = parsed;
  return withAt(withAt(manifest, ['metadata', 'labels'], labelled(manifest.metadata.labels)), ['spec'], shaped);
}

function shapeContainer(app: App, own: Container): Container {
  const image = app.image ?? own.image;
  if (!image)
    throw invalid(`${app.path}.image`, `app "${app.name}" needs \`image\` or \`build\`, or an image in \`main\``);
  const given = new Map(Object.entries(app.env).map(([name, value]) => [name, { name, value }]));
  // A variable keeps its place, since a later one may refer to it.
  const env = (own.env ?? []).map((each) => given.get(each.name) ?? each);
  env.push(...[...given.values()].filter((each) => !env.includes(each)));
  // A group with no secret has no Secret. A key that is in both objects is secret, so that comes last.
  const groups = app.envGroups.flatMap((name) => [{ configMapRef: { name } }, { secretRef: { name, optional: true } }]);
  const lacksPort = app.port && !own.ports?.some(({ containerPort }) => containerPort === app.port);
  return {
    name: app.name,
    ...own,
    image,
    ...app.launch,
    ...(env.length > 0 && { env }),
    ...(groups.length > 0 && { envFrom: [...(own.envFrom ?? []), ...groups] }),
    ...(lacksPort && { ports: [...(own.ports ?? []), { containerPort: app.port }] }),
    ...((app.cpu ?? app.memory) && { resources: resourcesOf(app, own) }),
    ...(app.readinessPath && { readinessProbe: readinessProbeOf(app, own) }),
  };
}

/** A limit on CPU only slows a pod while its node has time to spare, so memory alone gets one. */
function resourcesOf({ cpu, memory }: App, { resources = {} }: Container) {
  let shaped = cpu ? withAt(resources, ['requests', 'cpu'], cpu) : resources;
  for (const bound of memory ? ['requests', 'limits'] : []) shaped = withAt(shaped, [bound, 'memory'], memory);
  return shaped;
}

/** A probe has one handler, so any other gives way. Its timings stay. */
function readinessProbeOf({ readinessPath: path, port }: App, { readinessProbe = {} }: Container) {
  return mergedAt(withoutAt(readinessProbe, [], ['exec', 'tcpSocket', 'grpc']), ['httpGet'], { path, port });
}

/** The registries that hold the images of a manifest's pods. */
export function sourcesOf<T extends RegistryAddress>(manifest: Manifest, registries: T[]): T[] {
  const images = ['containers', 'initContainers'].flatMap((list) => listIn(manifest, list)).flatMap(imageOf);
  return registries.filter((registry) => images.some((image) => covers(registry, image)));
}

export function withPullSecrets(manifest: Manifest, names: string[]): Manifest {
  const [path, own] = [podSpecPath(manifest), listIn(manifest, 'imagePullSecrets')];
  const lacking = [...new Set(names)].filter((name) => !own.some((each) => valueAt(each, ['name']) === name));
  if (!path || lacking.length === 0) return manifest;
  return withAt(manifest, [...path, 'imagePullSecrets'], [...own, ...lacking.map((name) => ({ name }))]);
}

export function listIn(manifest: Manifest, field: string): unknown[] {
  const path = podSpecPath(manifest);
  const list = path && valueAt(manifest, [...path, field]);
  return Array.isArray(list) ? list : [];
}

/** A name that is no image's is in no registry, and the rollout says what is wrong with it. */
function imageOf(container: unknown) {
  try {
    return [parseImage('image', String(valueAt(container, ['image']) ?? ''))];
  } catch (error) {
    if (error instanceof Failure) return [];
    throw error;
  }
}
