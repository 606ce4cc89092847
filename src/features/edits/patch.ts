import { trim } from '../../kube/cache/trim.ts';
import { ApiError } from '../../kube/client/api-error.ts';
import type { PatchType, Writer } from '../../kube/client/writer.ts';
import { apiVersionOf, KINDS } from '../../kube/kinds.ts';
import { mergedAt } from '../../kube/manifests/manifest.ts';
import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { Failure, unless } from '../../lib/errors.ts';
import { isId } from '../../lib/ids.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { parseResourceId } from '../resources/resource.ts';
import { withWriteErrors } from '../writes/errors.ts';
import {
  asLostRace,
  changedSinceRead,
  Edit,
  type EditResult,
  LostRace,
  refuseJoiningDeploy,
  UPDATE,
  untilWritten,
} from './edit.ts';
import { namesStatus, type Patch, partsOf, readPatch, withLiveValues } from './read-patch.ts';
import { refuseImmutableValues, refuseUnmasking, withoutGuesses } from './secret-guards.ts';

export interface PatchInput {
  resource: string;
  patch?: unknown;
  type?: Exclude<PatchType, 'apply'>;
  dryRun?: boolean;
}

const VERSION = ['metadata', 'resourceVersion'];

/** Patches the object that an id names. What the patch would leave is tried first, so that it can be checked. */
export async function patchResource(
  audit: AuditedMutation,
  clusters: Clusters,
  input: PatchInput,
): Promise<EditResult> {
  const { cluster, kind: kindName, namespace, name, uid } = parseResourceId(input.resource);
  const notFound = new Failure(
    'NOT_FOUND',
    'there is no object with that id: one that has been recreated has a new id',
  );
  const client =
    isId('Resource', input.resource) && (await unless(clusters.clientForMutation(audit, cluster), 'NOT_FOUND'));
  const kind = client && (await client.findKind(kindName));
  if (!client || !kind || !client.sees(kind, { namespace, name })) throw notFound;
  const edit = new Edit(audit, client, { path: 'resource', kind, namespace, name, dryRun: input.dryRun });
  const given = readPatch(input.patch, input.type, kind === KINDS.Secret);
  const [parts, setsStatus] = [partsOf(given), namesStatus(given)];

  const attempt = async () => {
    const live = await unless(edit.writer.getUntrimmed(name), 'NOT_FOUND');
    if (!live || live.metadata.uid !== uid) throw notFound;
    await edit.requireAllowed(live);
    const { resourceVersion } = live.metadata;
    if ((valueAt(given, VERSION) ?? resourceVersion) !== resourceVersion) throw changedSinceRead();
    const patch = kind === KINDS.Secret ? withLiveValues(given, live) : given;
    refuseImmutableValues(live, parts);
    const { type, tried } = await tryPatch(edit.writer, name, patch, input.type);
    if (tried.metadata.resourceVersion !== resourceVersion) throw new LostRace();
    await edit.requireAllowed(tried);
    refuseJoiningDeploy(live, tried);
    refuseUnmasking(live, parts, tried);
    if (input.dryRun)
      return edit.result({ before: withoutGuesses(live, parts), sent: tried, after: trim(tried), setsStatus });
    const locked = Array.isArray(patch)
      ? [...patch, { op: 'add', path: '/metadata/resourceVersion', value: resourceVersion }]
      : mergedAt(patch, ['metadata'], { resourceVersion });
    const after = await edit.writer.patch(name, type, locked, UPDATE).catch(asLostRace);
    return edit.result({ before: live, sent: tried, after, setsStatus });
  };
  const manifest = { apiVersion: apiVersionOf(kind), kind: kind.kind, metadata: { name } };
  return withWriteErrors({ manifest, origin: 'patch' }, () => untilWritten(attempt));
}

/** With no type it is strategic, unless the server says that the kind has no such patch, as no custom resource does. */
async function tryPatch(
  writer: Writer,
  name: string,
  patch: Patch,
  asked: PatchInput['type'],
): Promise<{ type: PatchType; tried: KubeObject }> {
  const type = asked ?? 'strategic';
  try {
    return { type, tried: await writer.tryPatchUntrimmed(name, type, patch, UPDATE) };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.status === 415 && !asked) return tryPatch(writer, name, patch, 'merge');
    throw explained(error, type);
  }
}

/** The API server gives no reason for some faults of a patch, and reports others as internal errors. */
function explained(error: ApiError, type: PatchType): Failure {
  const fault = (message: string) => new Failure('INVALID_INPUT', message);
  if (error.status === 409) return changedSinceRead();
  if (error.status === 415) return fault('a custom resource takes no STRATEGIC patch: use MERGE or JSON');
  if (type === 'json' && error.status === 422 && error.issues.length === 0)
    return fault('the patch does not fit the object: a `test` has failed, or a path leads nowhere');
  if (error.status === 500 && /merge key/.test(error.message))
    return fault("an item of a list lacks the key by which it is merged, such as a container's `name`");
  if (error.status === 500 && /unknown patch type|merging lists cannot/.test(error.message))
    return fault('`$patch` must be `replace` or `delete`');
  if (/unrecognized type: string$/.test(error.message))
    return fault('a field that takes text has a value of another type: put numbers and booleans in quotes');
  return error;
}
