import { type Manifest, podSpecPath, typeOf } from '../../kube/manifests/manifest.ts';
import type { Caller } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { OutputState } from '../runs/pod-output.ts';
import type { RunContext } from '../runs/run.ts';
import type { RunOutcome } from '../runs/scheduler.ts';

export const DEPLOY_LABEL = 'fairlead.dev/deploy';
/** The deploy's namespace, on each of its objects that is not in it: deploys of one name in two namespaces are two. */
export const NAMESPACE_LABEL = 'fairlead.dev/deploy-namespace';
export const APP_LABEL = 'fairlead.dev/app';
/** Names the run that made a Job, so that a run that has crashed can tell its own Job from an earlier one. */
export const RUN_ANNOTATION = 'fairlead.dev/run';

export type AppType = 'SERVICE' | 'JOB';

export interface DeployName {
  namespace: string;
  name: string;
}

/** One object to deploy. */
export interface Item {
  manifest: Manifest;
  /** Such as `app "web", main, document 2, line 14`. */
  origin: string;
  /** Set on the workload of an app that has a type, and on a Job that is a Helm hook. */
  runs?: { type: AppType; envGroups: string[]; isGenerated: boolean };
  /** Set on a Helm hook that is for only one of the two. */
  onlyOn?: 'install' | 'upgrade';
  /** Set on the second item of a hook's Job that runs both before and after. */
  isRepeat?: boolean;
  /** How it is applied otherwise than it is written. */
  warning?: string;
}

/** Objects that are applied in order, and must have rolled out before the next stage begins. */
export interface Stage {
  app: string;
  items: Item[];
}

export interface DeployInput {
  /** The run may do what its starter may. */
  caller: Caller;
  stages: Stage[];
  /** Helm hooks that are not applied. */
  skipped?: Item[];
  /** Those whose pull secrets the manifests name. */
  registryIds: string[];
  restart: boolean;
  prune: boolean;
  /** For a rollback, the earlier run's. */
  envVersions?: PreflightResult['envVersions'];
}

/** What a run finds in the cluster when its turn comes, and holds to from then on. */
export interface PreflightResult {
  hasNamespace: boolean;
  isRestricted: boolean;
  /** The resourceVersions of each env group's objects, by `keyIn` of its name. */
  envVersions: Record<string, string>;
  /** What autoscalers scale, each as `keyIn` of `Kind/name`. */
  autoscaled: string[];
  /** The types of the items, as in `ClusterRole.rbac.authorization.k8s.io`, that are not known to be namespaced. */
  clusterWide?: string[];
  /** Whether it is installed already, by an earlier run or by another tool. */
  isUpgrade?: boolean;
}

export interface DeployState extends OutputState {
  facts: PreflightResult;
  /** How many steps have been done. */
  done: number;
  /** The latest JOB that it started, and how that ended. */
  job?: { name: string; namespace?: string; isRepeat?: boolean; uid: string; outcome?: RunOutcome };
}

export interface ObjectReference {
  group: string;
  kind: string;
  name: string;
  /** Only if it is another than the deploy's. */
  namespace?: string;
}

export interface DeployWarning {
  message: string;
  /** As in a run's lines. */
  namespace?: string;
}

export interface DeployChange extends ObjectReference {
  action: 'CREATED' | 'CONFIGURED' | 'RECREATED' | 'UNCHANGED' | 'DELETED';
  isNamespaced: boolean;
  diff?: string;
}

/** What every viewer of the namespace is shown of a deploy, so it holds no secret. */
export interface DeployDetails {
  dryRun: boolean;
  rollbackTo?: string;
  changes: DeployChange[];
  warnings?: DeployWarning[];
  /** Those besides its own that it may write to or prune in. */
  otherNamespaces?: string[];
  /** All that this run and those before it may have made. It is saved before the first write. */
  inventory?: ObjectReference[];
}

export type DeployContext = RunContext<DeployInput, DeployState, DeployDetails>;

/** One run's view of its cluster. */
export interface DeployTarget extends DeployName {
  client: ClusterClient;
  facts: PreflightResult;
  items: Item[];
  /** Set if the pods are to be restarted. */
  restartedAt?: string;
}

export function targetOf(clusterId: string, { namespace, name }: DeployName, dryRun = false): string {
  return `${dryRun ? 'dry-run' : 'deploy'} ${clusterId} ${namespace} ${name}`;
}

export function itemsOf(stages: Stage[]): Item[] {
  return stages.flatMap(({ items }) => items);
}

/** The items that run pods. */
export function workloadsAmong(items: Item[]): Item[] {
  return items.filter(({ manifest }) => podSpecPath(manifest));
}

export function titleOf({ kind, metadata }: Manifest): string {
  return `${kind} "${metadata.name}"`;
}

export const isJob = (manifest: Manifest) => typeOf(manifest) === 'Job.batch';
export const isClaim = (manifest: Manifest) => typeOf(manifest) === 'PersistentVolumeClaim';
export const isNamespace = (manifest: Manifest) => typeOf(manifest) === 'Namespace';
export const isAutoscaler = (manifest: Manifest) => typeOf(manifest) === 'HorizontalPodAutoscaler.autoscaling';
export const isDefinition = (manifest: Manifest) =>
  typeOf(manifest) === 'CustomResourceDefinition.apiextensions.k8s.io';
