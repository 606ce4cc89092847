import { isDeepStrictEqual } from 'node:util';
import { ABSENT } from '../../kube/apply/apply-object.ts';
import { EDIT_MANAGERS } from '../../kube/apply/managed-fields.ts';
import { KINDS } from '../../kube/kinds.ts';
import { entriesAt, type Manifest, mergedAt, withAt, withoutAt } from '../../kube/manifests/manifest.ts';
import { readEditedObject } from '../../kube/manifests/read-manifests.ts';
import { withoutServerFields } from '../../kube/manifests/server-fields.ts';
import { describe, faultAt, NodeBudget } from '../../kube/manifests/yaml.ts';
import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { Failure, unless } from '../../lib/errors.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { requireRole } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { DEPLOY_LABEL, NAMESPACE_LABEL } from '../writes/deploy-labels.ts';
import { withWriteErrors } from '../writes/errors.ts';
import { servedKind } from '../writes/kind.ts';
import {
  asLostRace,
  changedSinceRead,
  Edit,
  type EditResult,
  refuseJoiningDeploy,
  UPDATE,
  untilWritten,
} from './edit.ts';
import { hasMaskedAnnotations, refuseImmutableValues, refuseUnmasking, withoutGuesses } from './secret-guards.ts';
import { withoutMasks } from './secret-masks.ts';

export interface ApplyInput {
  namespace?: string;
  manifest: string;
  dryRun?: boolean;
}

/** Unlike a deploy it takes over nobody's fields, since a manifest may give only a part of its object. */
const APPLY = { fieldManager: EDIT_MANAGERS.apply, force: true };
const SOURCE = { path: 'manifest', title: 'manifest' };

/** Replaces the object if the manifest has a resourceVersion, and else applies it on the server. */
export async function applyResource(
  audit: AuditedMutation,
  client: ClusterClient,
  input: ApplyInput,
  maxYamlNodes: number,
): Promise<EditResult> {
  requireRole(audit.caller, 'DEVELOPER');
  const { manifest, location, resourceVersion } = await readEditedObject(
    input.manifest,
    SOURCE,
    new NodeBudget(maxYamlNodes),
  );
  const item = { manifest, origin: describe(location) };
  const kind = await withWriteErrors(item, () => servedKind(client, manifest));
  const { name } = manifest.metadata;
  const namespace = manifest.metadata.namespace || input.namespace;
  if (kind.namespaced && namespace !== (input.namespace ?? namespace))
    throw faultAt(location, `it names the namespace "${namespace}", but \`namespace\` is "${input.namespace}"`);
  const edit = new Edit(audit, client, { path: 'manifest', kind, namespace, name, dryRun: input.dryRun });

  const attempt = async () => {
    await edit.requireAllowed(manifest);
    const live = await unless(edit.writer.getUntrimmed(name), 'NOT_FOUND');
    if (live) await edit.requireAllowed(live);
    if (resourceVersion && !live)
      throw new Failure('NOT_FOUND', 'it does not exist: to create it, remove metadata.resourceVersion');
    if (resourceVersion && resourceVersion !== live?.metadata.resourceVersion) throw changedSinceRead();

    const whole = kind === KINDS.Secret ? withoutMasks(manifest, live) : manifest;
    const body = resourceVersion ? replacement(whole, live) : applied(whole, live);
    const write = (isDryRun = false) => {
      const dryRun = isDryRun ? 'All' : undefined;
      const writing = resourceVersion
        ? edit.writer.replace(name, body, { ...UPDATE, dryRun })
        : edit.writer.patch(name, 'apply', body, { ...APPLY, dryRun });
      return writing.catch(asLostRace);
    };
    if (live) {
      refuseJoiningDeploy(live, body);
      refuseImmutableValues(live, [manifest]);
      if (hasMaskedAnnotations(live)) refuseUnmasking(live, [manifest], await write(true));
    }
    const after = await write(input.dryRun);
    const label = manifest.metadata.labels?.[DEPLOY_LABEL];
    const isLeftOut = label !== undefined && label !== after.metadata.labels?.[DEPLOY_LABEL];
    const warnings = isLeftOut ? [`the label ${DEPLOY_LABEL} is left out, since only a deploy adds to a deploy`] : [];
    const before = live && input.dryRun ? withoutGuesses(live, [manifest]) : live;
    const setsStatus = entriesAt(manifest, ['status']).some(
      ([key, value]) => !isDeepStrictEqual(value, valueAt(live ?? after, ['status', key])),
    );
    return edit.result({ before, sent: body, after, setsStatus }, warnings);
  };
  return withWriteErrors(item, () => untilWritten(attempt));
}

/** `yaml` has no status, and a custom resource without that subresource would lose its own. */
function replacement(manifest: Manifest, live: KubeObject | undefined): Manifest {
  return withAt(manifest, ['status'], valueAt(manifest, ['status']) ?? valueAt(live, ['status']));
}

/** Leaves out a deploy's labels, so that a copy of its object does not join it. The original keeps those that the deploy set. */
function applied(manifest: Manifest, live: KubeObject | undefined): Manifest {
  const body = withoutAt(withoutServerFields(manifest), ['metadata', 'labels'], [DEPLOY_LABEL, NAMESPACE_LABEL]);
  return mergedAt(body, ['metadata'], { resourceVersion: live?.metadata.resourceVersion ?? ABSENT });
}
