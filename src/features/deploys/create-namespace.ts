import { retryClusterOutages } from '../../kube/client/outages.ts';
import { KINDS } from '../../kube/kinds.ts';
import { unless } from '../../lib/errors.ts';
import type { Write } from '../writes/change.ts';
import { writerOf } from './apply.ts';
import type { DeployTarget } from './deploy.ts';

/** Creates the deploy's namespace. It does not get the deploy's label, since others will share it. */
export async function createNamespace(
  target: DeployTarget,
  signal: AbortSignal,
  query?: { dryRun: 'All' },
): Promise<Write> {
  const [kind, name] = [KINDS.Namespace, target.namespace];
  const manifest = { apiVersion: 'v1', kind: kind.kind, metadata: { name } };
  await retryClusterOutages(signal, () => unless(writerOf(target, kind).create(manifest, query), 'CONFLICT'));
  return { kind, name, after: manifest };
}
