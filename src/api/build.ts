import { DEFAULT_ACCOUNT } from '../features/builds/build-spec.ts';
import { TIMEOUT_SECONDS } from '../features/builds/builds.ts';
import type { BuildDetails, Droplet } from '../features/builds/droplet.ts';
import { SERVICE_BINDING_LABEL } from '../features/builds/requirements.ts';
import type { Run } from '../features/runs/run.ts';
import type { Process } from '../oci/buildpacks.ts';
import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { mutation, payloadOf } from './mutation.ts';
import { ClusterRef, NodeRef, RegistryRef, RunRef } from './refs.ts';

const ProcessRef = builder.objectRef<Process>('Process').implement({
  description: 'One way to run a droplet, as its buildpacks or Procfile declare it.',
  fields: (t) => ({
    type: t.exposeString('type', { description: "Such as `web`. It is an app's `process` in a deploy." }),
    command: t.exposeString('command', { description: 'With its arguments, for display.' }),
    isDefault: t.exposeBoolean('isDefault', { description: 'Whether the image runs it unless told otherwise.' }),
  }),
});

const DropletRef = builder.objectRef<Droplet>('Droplet').implement({
  description: 'What a build produced, and how to run it.',
  fields: (t) => ({
    image: t.exposeString('image', { description: 'By digest.' }),
    stack: t.exposeString('stack', { description: "The id of its stack: kpack's `latestStack`.", nullable: true }),
    pullSecrets: t.exposeStringList('pullSecrets', {
      description: "In the build's namespace: the registry's pull secret, and those of the service account.",
    }),
    processes: t.expose('processes', {
      description: 'Null if the gateway could not read the image, or it has no buildpack metadata.',
      type: [ProcessRef],
      nullable: true,
    }),
    ports: t.exposeIntList('ports', {
      description: 'The TCP ports that it exposes. Null if the gateway could not read the image.',
      nullable: true,
    }),
  }),
});

const BuildRunRef = builder.objectRef<Run<BuildDetails>>('BuildRun').implement({
  description: 'One build of an app by kpack.',
  interfaces: [NodeRef, RunRef],
  fields: (t) => ({
    cluster: t.field({
      description: 'Where it builds.',
      type: ClusterRef,
      nullable: true,
      resolve: ({ clusterId: id }, _, { clusters, caller }) => (id ? clusters.find(caller, id) : null),
    }),
    namespace: t.exposeString('namespace', { description: 'Where its pod runs.', nullable: true }),
    registry: t.field({
      description: 'Where it pushes.',
      type: RegistryRef,
      nullable: true,
      resolve: ({ details }, _, { registries, caller }) => registries.find(caller, details.registryId),
    }),
    droplet: t.field({
      description: 'Once it has SUCCEEDED.',
      type: DropletRef,
      nullable: true,
      resolve: ({ status, details }) => (status === 'SUCCEEDED' ? details.droplet : null),
    }),
  }),
});

const ImageSourceInput = builder.inputType('ImageSourceInput', {
  description: 'An image whose layers hold the source code.',
  fields: (t) => ({
    reference: t.string({ description: 'Its name, with a tag or digest.', required: true }),
    pullSecrets: t.stringList({ description: 'Secrets of the namespace with which to pull it.' }),
  }),
});

const GitSourceInput = builder.inputType('GitSourceInput', {
  description: 'A git repository.',
  fields: (t) => ({
    url: t.string({ description: 'Over HTTP or SSH, with no password or token in it.', required: true }),
    revision: t.string({ description: 'A commit, a tag or a branch.', required: true }),
    subPath: t.string({ description: "The app's folder in the repository." }),
    secret: t.string({ description: 'A basic-auth or ssh-auth Secret, annotated with `kpack.io/git: HOST`.' }),
  }),
});

const BuildSourceInput = builder.inputType('BuildSourceInput', {
  description: 'Where the source code is.',
  isOneOf: true,
  fields: (t) => ({
    image: t.field({ description: 'In an image.', type: ImageSourceInput }),
    git: t.field({ description: 'In git.', type: GitSourceInput }),
  }),
});

mutation('buildStart', {
  description:
    'Starts a run in which kpack builds an image from source. It is refused, with all that is missing, unless the ' +
    'cluster has what the build needs. Takes DEVELOPER.',
  activity: 'build.requested',
  input: (t) => ({
    cluster: t.id({ description: ABOUT.cluster, required: true }),
    namespace: t.string({ description: 'Where the build runs, and its Secrets are.', required: true }),
    app: t.string({ description: 'The image is pushed as REGISTRY/NAMESPACE/APP:RUN-ID.', required: true }),
    source: t.field({ description: 'What to build.', type: BuildSourceInput, required: true }),
    registry: t.id({ description: ABOUT.registry, required: true }),
    builder: t.string({ description: "A ClusterBuilder. By default the one in the gateway's settings." }),
    serviceAccount: t.string({ description: `By default \`${DEFAULT_ACCOUNT}\`. It is created if it is missing.` }),
    env: t.field({
      description: "For the buildpacks. The namespace's viewers can read it while the build runs.",
      type: 'StringMap',
    }),
    serviceBindings: t.stringList({
      description: `Secrets to give the buildpacks, besides those labelled \`${SERVICE_BINDING_LABEL}=APP\`.`,
    }),
    timeoutSeconds: t.int({
      description: `${TIMEOUT_SECONDS.default} by default, and at most ${TIMEOUT_SECONDS.max}.`,
    }),
    idempotencyKey: t.string({ description: ABOUT.idempotencyKey }),
  }),
  subject: ({ cluster, namespace, app, registry }) => ({ namespace, data: { cluster, app, registry } }),
  payload: payloadOf('buildStart', 'run', 'Follow it with `runProgress`.', BuildRunRef),
  resolve: (input, audit, { builds }) => builds.start(audit, input),
});
