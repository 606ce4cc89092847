import type { V1Namespace, V1Node } from '@kubernetes/client-node';
import type { ApiKey } from '../features/access/api-keys.ts';
import type { Project } from '../features/access/projects.ts';
import type { Activity } from '../features/activity/activity-reader.ts';
import type { Cluster } from '../features/clusters/cluster.ts';
import type { Credential } from '../features/credentials/credentials.ts';
import type { Grant } from '../features/identity/grant-match.ts';
import type { Infra } from '../features/infra/infras.ts';
import type { Registry } from '../features/registries/registries.ts';
import type { Event } from '../features/resources/relations.ts';
import type { Resource } from '../features/resources/resource.ts';
import type { Run } from '../features/runs/run.ts';
import type { Pod, Workload, WorkloadOf } from '../features/workloads/workloads.ts';
import type { Stored } from '../kube/objects.ts';
import type { LogLine } from '../kube/streams/pod-log.ts';
import { builder } from './builder.ts';
import { connectionOf } from './connection.ts';

// The types that several files name. Each is implemented in its noun's file, so those files need not import each other.

export const NodeRef = builder.interfaceRef<object>('Node');
export const ResourceRef = builder.interfaceRef<Resource>('Resource');
export const WorkloadRef = builder.interfaceRef<Resource<Workload>>('Workload');
export const RunRef = builder.interfaceRef<Run>('Run');

export const ProjectRef = builder.objectRef<Project>('Project');
export const ApiKeyRef = builder.objectRef<ApiKey>('ApiKey');
export const GrantRef = builder.objectRef<Grant>('Grant');
export const ActivityRef = builder.objectRef<Activity>('Activity');
export const ActorRef = builder.objectRef<{ actorId: string; actorName: string }>('Actor');
export const CredentialRef = builder.objectRef<Credential>('Credential');
export const RegistryRef = builder.objectRef<Registry>('Registry');
export const InfraRef = builder.objectRef<Infra>('Infra');
export const ClusterRef = builder.objectRef<Cluster>('Cluster');
export const NamespaceRef = builder.objectRef<Resource<Stored<V1Namespace>>>('Namespace');
export const ClusterNodeRef = builder.objectRef<Resource<Stored<V1Node>>>('ClusterNode');
export const DeploymentRef = builder.objectRef<Resource<WorkloadOf<'Deployment'>>>('Deployment');
export const PodRef = builder.objectRef<Resource<Pod>>('Pod');
export const JobRef = builder.objectRef<Resource<WorkloadOf<'Job'>>>('Job');
export const EventRef = builder.objectRef<Resource<Event>>('Event');
export const LogLineRef = builder.objectRef<LogLine>('LogLine');

export const ClusterConnection = connectionOf(ClusterRef);
export const ResourceConnection = connectionOf(ResourceRef);
export const RunConnection = connectionOf(RunRef);
export const PodConnection = connectionOf(PodRef);
export const JobConnection = connectionOf(JobRef);
export const EventConnection = connectionOf(EventRef);
export const WorkloadConnection = connectionOf(WorkloadRef);
export const DeploymentConnection = connectionOf(DeploymentRef);
