import { type Manifest, podSpecPath, typeOf } from '../../kube/manifests/manifest.ts';
import type { Caller } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { OutputState } from '../runs/pod-output.ts';
import type { Run, RunContext } from '../runs/run.ts';
import type { RunOutcome } from '../runs/scheduler.ts';
import type { Change, ObjectReference } from '../writes/change.ts';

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
  runs?: {
    type: AppType;
    envGroups: string[];
    isGenerated: boolean;
    /** The pull secrets that it has from its build, and which only the build's namespace has. */
    buildSecrets?: string[];
  };
  /** Set on a Helm hook that is for only one of the two. */
  onlyOn?: 'install' | 'upgrade';
  /** Set on the second item of a hook's Job that runs both before and after. */
  isRepeat?: boolean;
  /** How it is applied otherwise than it is written. */
  warning?: string;
  /** What the latest promotion could not move to its target. */
  promotionWarnings?: string[];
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
  requireApproval?: boolean;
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
  /** What the diff that is to be approved was made from. */
  plan?: PlannedChange[];
  /** Set from when that diff is shown until it has been approved and checked again. */
  isPlanOnly?: boolean;
  /** For each object so far, by `referenceKey`, the `serverPartOf` the API server's answer. Release 1 kept none. */
  applied?: Record<string, object>;
  /** The latest JOB that it started, and how that ended. */
  job?: { name: string; namespace?: string; isRepeat?: boolean; uid: string; outcome?: RunOutcome };
}

export interface DeployWarning {
  message: string;
  /** As in a run's lines. */
  namespace?: string;
}

/** One object of a diff that is to be approved. */
export interface PlannedChange extends Omit<Change, 'action' | 'diff'> {
  isNew: boolean;
  /** Of the object that was there, and of what is to be sent. It is kept sealed, since a secret could be guessed from it. */
  digest: string;
  /** For a Job that is to be replaced, the digest after this run, or the Job's TTL, has deleted it. */
  digestOnceDeleted?: string;
}

/** What every viewer of the namespace is shown of a deploy, so it holds no secret. */
export interface DeployDetails {
  dryRun: boolean;
  rollbackTo?: string;
  promotedFrom?: string;
  message?: string;
  planDigest?: string;
  changes: Change[];
  warnings?: DeployWarning[];
  /** Those besides its own that it may write to or prune in. */
  otherNamespaces?: string[];
  /** All that this run and those before it may have made. It is saved before the first write. */
  inventory?: ObjectReference[];
}

export type DeployRun = Run<DeployDetails> & { clusterId: string; namespace: string };

export type DeployContext = RunContext<DeployInput, DeployState, DeployDetails>;

/** One run's view of its cluster. */
export interface DeployTarget extends DeployName {
  client: ClusterClient;
  facts: PreflightResult;
  items: Item[];
  /** Set if the pods are to be restarted. */
  restartedAt?: string;
  /** Set if it may change only what has been approved. */
  plan?: PlannedChange[];
}

export function targetOf(clusterId: string, { namespace, name }: DeployName, dryRun = false): string {
  return `${dryRun ? 'dry-run' : 'deploy'} ${clusterId} ${namespace} ${name}`;
}

export function isDeployRun(run: Run): run is DeployRun {
  return run.kind === 'deploy';
}

export function itemsOf(stages: Stage[]): Item[] {
  return stages.flatMap(({ items }) => items);
}

/** The items that run pods. */
export function workloadsAmong(items: Item[]): Item[] {
  return items.filter(({ manifest }) => podSpecPath(manifest));
}

export const isJob = (manifest: Manifest) => typeOf(manifest) === 'Job.batch';
export const isClaim = (manifest: Manifest) => typeOf(manifest) === 'PersistentVolumeClaim';
export const isNamespace = (manifest: Manifest) => typeOf(manifest) === 'Namespace';
export const isAutoscaler = (manifest: Manifest) => typeOf(manifest) === 'HorizontalPodAutoscaler.autoscaling';
export const isDefinition = (manifest: Manifest) =>
  typeOf(manifest) === 'CustomResourceDefinition.apiextensions.k8s.io';
