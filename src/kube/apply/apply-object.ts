import { isDeepStrictEqual } from 'node:util';
import { ApiError } from '../client/api-error.ts';
import type { Writer } from '../client/writer.ts';
import { type Manifest, mergedAt } from '../manifests/manifest.ts';
import { type KubeObject, valueAt } from '../objects.ts';
import { ownershipOf } from './managed-fields.ts';
import { LocalMerge } from './merge.ts';

export type ApplyOptions = {
  fieldManager: string;
  dryRun?: 'All';
};

/** No object has this resourceVersion, and the server ignores it for one that it creates. */
export const ABSENT = '1';
const MAX_FAULTS = 20;

/**
 * A forced server-side apply that also takes over the fields of `kubectl apply`, Helm and edits. It fails with CONFLICT
 * unless `live`, which must have its `managedFields`, is still what is there.
 *
 * The merge is made here and sent as a patch where the server's own will not do: it refuses list items that share a
 * key, it can leave fields that contradict the body, and it cannot preview a takeover without recording it.
 */
export async function applyObject(writer: Writer, live: KubeObject | undefined, body: Manifest, options: ApplyOptions) {
  const { name } = body.metadata;
  const { fieldManager, dryRun } = options;
  const managedFields = live && ownershipOf(live, fieldManager).adoption;
  let resourceVersion = dryRun ? undefined : (live?.metadata.resourceVersion ?? ABSENT);
  if (managedFields && !dryRun) {
    const adopted = await writer.patch(name, 'merge', { metadata: { resourceVersion, managedFields } }, options);
    resourceVersion = adopted.metadata.resourceVersion;
  }
  try {
    const sent = mergedAt(body, ['metadata'], { resourceVersion });
    const applied = await writer.patch(name, 'apply', sent, { ...options, force: true });
    if (!(managedFields && dryRun)) return applied;
  } catch (error) {
    if (!hasRepeatedKeys(error) && !(live && isInvalid(error))) throw error;
  }
  const strict = { ...options, fieldValidation: 'Strict' };
  if (!live) return writer.create(body, strict);
  const { patch, result } = await acceptedPatch(writer, live, body, strict);
  const lock = { op: 'add', path: '/metadata/resourceVersion', value: resourceVersion };
  return dryRun ? result : writer.patch(name, 'json', [lock, ...patch], strict);
}

/** What `applyObject` would leave, before the server's defaults, for an object that the server cannot try. */
export function mergedLocally(live: KubeObject, body: Manifest, fieldManager: string): Manifest {
  return { ...body, ...new LocalMerge(live, body, ownershipOf(live, fieldManager)).object };
}

/** Dry-runs the merge until the server accepts it. Where a kept field contradicts the body, the body wins. */
async function acceptedPatch(writer: Writer, live: KubeObject, body: Manifest, options: ApplyOptions) {
  const merge = new LocalMerge(live, body, ownershipOf(live, options.fieldManager));
  const faults: ApiError[] = [];
  const replaced: string[] = [];
  for (;;) {
    const patch = jsonPatch(live, merge.object);
    try {
      const result = await writer.patch(body.metadata.name, 'json', patch, { ...options, dryRun: 'All' });
      for (const path of replaced)
        writer.warnings.add(`what others had set in ${path} contradicted the manifest, and is gone`);
      return { patch, result };
    } catch (error) {
      if (!isInvalid(error)) throw error;
      const settled = faults.push(error) < MAX_FAULTS && merge.preferBody(firstFieldOf(error));
      if (!settled) throw faults[0];
      if (settled.wasTheirs) replaced.push(settled.path.join('.'));
    }
  }
}

/** Replaces each field that differs at the top or in `metadata`, and so leaves the server's own fields alone. */
function jsonPatch(live: unknown, merged: unknown, at = ''): object[] {
  return Object.keys(Object.assign({}, live, merged)).flatMap((key) => {
    const [before, value] = [valueAt(live, [key]), valueAt(merged, [key])];
    const path = `${at}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    if (path === '/metadata') return jsonPatch(before, value, path);
    if (isDeepStrictEqual(before, value)) return [];
    return value === undefined ? { op: 'remove', path } : { op: 'add', path, value };
  });
}

/** The steps of a path such as `spec.ports[1].name`. */
function firstFieldOf({ issues }: ApiError): string[] {
  const field = issues[0]?.path.join('.') ?? '';
  return [...field.matchAll(/\[([^\]]*)\]|[^.[]+/g)].map(([name, index]) => index ?? name);
}

function isInvalid(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status === 422;
}

function hasRepeatedKeys(error: unknown): boolean {
  return error instanceof ApiError && error.status === 500 && error.message.includes('duplicate entries for key');
}
