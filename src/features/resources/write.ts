import { KINDS } from '../../kube/kinds.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { requireRole } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { requireAllowedKind, requireAllowedObject } from '../clusters/scoped-key-rules.ts';
import type { Resource } from './resource.ts';

/** Deletes the object and, in the background, what it owns. With `uid`, another object of that name is a CONFLICT. */
export async function deleteResource(
  audit: AuditedMutation,
  client: ClusterClient,
  input: { kind: string; namespace?: string; name: string; uid?: string },
): Promise<Resource> {
  requireRole(audit.caller, 'DEVELOPER');
  const kind = await client.kind(input.kind);
  const isNamespace = kind === KINDS.Namespace;
  const writer = isNamespace ? client.namespaceWriter(audit, input.name) : client.writer(audit, kind, input.namespace);
  // A node, a CRD or a ClusterRole is not a workload. A namespace is left to those who may create one.
  if (isNamespace) audit.note({ namespace: input.name });
  else if (!kind.namespaced) requireRole(audit.caller, 'ADMIN');
  if (!kind.verbs.includes('delete')) throw invalid('kind', `${kind.plural} cannot be deleted`);
  if (!isNamespace) requireAllowedKind(audit.caller, kind);
  const object = await writer.get(input.name);
  if (!isNamespace) requireAllowedObject(audit.caller, kind, object);
  const { uid } = object.metadata;
  if (input.uid !== undefined && input.uid !== uid) {
    throw new Failure('CONFLICT', `${kind.kind} "${input.name}" is now another object, with uid ${uid}`);
  }
  audit.note({ data: { kind: kind.kind, uid } });
  await writer.delete(input.name, { uid });
  return { cluster: client.cluster, kind, object };
}
