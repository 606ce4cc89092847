import { z } from 'zod';
import type { CloudCluster, Provider } from '../../cloud/secret.ts';
import { DOCR_SPEC, DOKS_SPEC, ECR_SPEC, EKS_SPEC, GCR_SPEC, GKE_SPEC, type Spec, TEST_SPEC } from './specs.ts';

export type InfraKindName = 'TEST' | 'ECR' | 'EKS' | 'GCR' | 'GKE' | 'DOCR' | 'DOKS';

type Outputs = Record<string, unknown>;

export type Provisioned =
  | { registry: { url: string } }
  | { cluster: { server: string /** PEM, in base64. */; certificateAuthority: string; cloud: CloudCluster } };

export interface InfraKind extends Spec {
  description: string;
  provider?: Provider;
  /** Resource types whose replacement or destruction loses the cluster or registry, so the run waits for approval. */
  protectedTypes: string[];
  /** The folder in the module whose override files this spec needs, if any. */
  variant?(spec: Record<string, unknown>): string | undefined;
  /** The cluster or registry to register in the project, given the values of the module's outputs. */
  provisioned?(outputs: Outputs): Provisioned;
}

const filled = z.string().min(1);
const registryOutputs = z.object({ url: filled });
const clusterOutputs = z.object({ endpoint: z.url({ protocol: /^https$/ }), certificate_authority: filled });
const eksOutputs = z.object({ cluster_name: filled, region: filled });
const doksOutputs = z.object({ cluster_id: filled });

function registry(outputs: Outputs): Provisioned {
  return { registry: registryOutputs.parse(outputs) };
}

function cluster(outputs: Outputs, cloud: CloudCluster): Provisioned {
  const { endpoint, certificate_authority } = clusterOutputs.parse(outputs);
  return { cluster: { server: endpoint, certificateAuthority: certificate_authority, cloud } };
}

export const INFRA_KINDS: Record<InfraKindName, InfraKind> = {
  TEST: {
    ...TEST_SPEC,
    description: 'Needs no cloud: it takes about `seconds`, and returns `message` as an output.',
    protectedTypes: [],
  },
  ECR: {
    ...ECR_SPEC,
    description: 'A repository in Amazon ECR.',
    provider: 'AWS',
    protectedTypes: ['aws_ecr_repository'],
    provisioned: registry,
  },
  EKS: {
    ...EKS_SPEC,
    description: 'An Amazon EKS cluster, with its network and a node group.',
    provider: 'AWS',
    protectedTypes: ['aws_eks_cluster'],
    provisioned(outputs) {
      const { cluster_name, region } = eksOutputs.parse(outputs);
      return cluster(outputs, { provider: 'AWS', name: cluster_name, region });
    },
  },
  GCR: {
    ...GCR_SPEC,
    description: "A Docker repository in Google's Artifact Registry.",
    provider: 'GOOGLE',
    protectedTypes: ['google_artifact_registry_repository'],
    provisioned: registry,
  },
  GKE: {
    ...GKE_SPEC,
    description: 'A regional Google Kubernetes Engine cluster, with its network.',
    provider: 'GOOGLE',
    protectedTypes: ['google_container_cluster'],
    // Google's Arm series are T2A, C4A, N4A, A4X and A4X Max.
    variant: ({ machineType }) => (/^([a-z]\d+a|a4x)-/.test(String(machineType)) ? 'arm' : undefined),
    provisioned: (outputs) => cluster(outputs, { provider: 'GOOGLE' }),
  },
  DOCR: {
    ...DOCR_SPEC,
    description: "The account's DigitalOcean container registry.",
    provider: 'DIGITAL_OCEAN',
    protectedTypes: ['digitalocean_container_registry'],
    provisioned: registry,
  },
  DOKS: {
    ...DOKS_SPEC,
    description: 'A DigitalOcean Kubernetes cluster.',
    provider: 'DIGITAL_OCEAN',
    protectedTypes: ['digitalocean_kubernetes_cluster'],
    provisioned: (outputs) =>
      cluster(outputs, { provider: 'DIGITAL_OCEAN', id: doksOutputs.parse(outputs).cluster_id }),
  },
};
