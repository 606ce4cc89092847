import { eq } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { infras } from '../../db/tables/infra.ts';
import { outputsOf, readState } from '../../tofu/state.ts';
import type { ClusterService } from '../clusters/cluster-service.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { takeOutOfPolicies } from '../pull-secrets/policies.ts';
import type { RegistryService } from '../registries/registry-service.ts';
import { storableJson } from '../runs/lines.ts';
import { readInfra } from './infras.ts';
import { INFRA_KINDS } from './kinds.ts';
import type { Runners } from './runners.ts';

interface Dependencies {
  runners: Runners;
  clusters: Clusters;
  clusterService: ClusterService;
  registryService: RegistryService;
}

/** Registers a provisioned cluster or registry in its project, and removes it again. Neither sends a request to it. */
export class InfraRegistration {
  constructor(private readonly deps: Dependencies) {}

  async join(tx: Sql, infraId: string): Promise<void> {
    const { runners, clusterService, registryService } = this.deps;
    const { kind, projectId, name, credentialId, ...members } = await readInfra(tx, infraId);
    const state = readState(await runners.stateOf(tx, infraId));
    const provisioned = INFRA_KINDS[kind].provisioned?.(outputsOf(state, { sensitive: true }));
    let { clusterId, registryId } = members;
    if (provisioned && credentialId) {
      const owner = { projectId, name, credentialId };
      if ('cluster' in provisioned)
        clusterId = await clusterService.join(tx, { ...owner, id: clusterId }, provisioned.cluster);
      else registryId = await registryService.join(tx, { ...owner, id: registryId }, provisioned.registry.url);
    }
    const outputs = storableJson(outputsOf(state, { sensitive: false }));
    await tx.update(infras).set({ whole: true, outputs, clusterId, registryId }).where(eq(infras.id, infraId));
  }

  async leave(tx: Sql, infraId: string): Promise<void> {
    const { clusterId, registryId } = await readInfra(tx, infraId);
    if (clusterId) await this.deps.clusterService.leave(tx, clusterId);
    if (registryId) {
      await takeOutOfPolicies(tx, registryId);
      await this.deps.registryService.leave(tx, registryId);
    }
    await tx.update(infras).set({ outputs: null }).where(eq(infras.id, infraId));
  }

  /** Reloads the clusters, so that whoever sees the run succeed on this replica sees its cluster too. */
  settled(): Promise<void> {
    return this.deps.clusters.refresh();
  }
}
