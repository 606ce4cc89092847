import { infraTags } from '../../cloud/cloud.ts';
import type { Sql } from '../../db/sql.ts';
import { Failure } from '../../lib/errors.ts';
import { parseAddress } from '../../oci/address.ts';
import { outputsOf, readState } from '../../tofu/state.ts';
import type { CredentialSecrets } from '../credentials/credential-secrets.ts';
import { linesOf, type RunContext } from '../runs/run.ts';
import { readInfra } from './infras.ts';
import type { Runners } from './runners.ts';
import { addUntracked } from './untracked.ts';

/**
 * On ECR each image has a repository of its own, under the name of the one that OpenTofu made. Once an apply has
 * destroyed or replaced that one, this deletes those that builds made. If it cannot, they are reported as untracked.
 */
export async function deleteBuiltRepositories(
  { sql, runners, secrets }: { sql: Sql; runners: Runners; secrets: CredentialSecrets },
  { run, save }: Pick<RunContext<unknown, never, { infraId: string; operation: 'APPLY' | 'DESTROY' }>, 'run' | 'save'>,
): Promise<void> {
  const { id, projectId, kind, outputs, credentialId } = await readInfra(sql, run.details.infraId);
  const now = outputsOf(readState(await runners.stateOf(sql, id)), { sensitive: false });
  const url = outputs?.url;
  const isGone = run.details.operation === 'DESTROY' || (now.url !== undefined && now.url !== url);
  if (kind !== 'ECR' || typeof url !== 'string' || !isGone || !credentialId) return;
  const { host, prefix } = parseAddress('url', url);
  try {
    const tags = infraTags({ id, projectId });
    const { deleted, kept } = await secrets.use(credentialId, (it) =>
      secrets.cloud.deleteRepositories(it, host, prefix, tags),
    );
    const texts = [
      ...deleted.map((name) => `Deleted the repository ${name}`),
      ...kept.map((name) => `Left the repository ${name}, which lacks the infra's tags`),
    ];
    await save({ lines: linesOf('apply', ...texts) });
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const lines = linesOf('apply', `Could not delete the repositories under ${url}: ${error.message}`);
    await save({ lines }, (tx) => addUntracked(tx, id, [`the repositories under ${url}`]));
  }
}
