import type { AuditedMutation } from '../access/audited-mutation.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { type ApplyInput, applyResource } from './apply.ts';
import type { EditResult } from './edit.ts';
import { type PatchInput, patchResource } from './patch.ts';

/** Edits single objects, at once and outside any deploy. */
export class Editor {
  constructor(
    private readonly clusters: Clusters,
    private readonly maxYamlNodes: number,
  ) {}

  async apply(audit: AuditedMutation, input: ApplyInput & { cluster: string }): Promise<EditResult> {
    return applyResource(audit, await this.clusters.clientForMutation(audit, input.cluster), input, this.maxYamlNodes);
  }

  patch(audit: AuditedMutation, input: PatchInput): Promise<EditResult> {
    return patchResource(audit, this.clusters, input);
  }
}
