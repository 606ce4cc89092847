import { apiVersionOf, type Kind } from '../../kube/kinds.ts';
import { groupOf, type Manifest } from '../../kube/manifests/manifest.ts';
import { Failure } from '../../lib/errors.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { requireAllowedKind } from '../clusters/scoped-key-rules.ts';

/** The cluster's kind for a manifest. */
export async function servedKind(client: ClusterClient, manifest: Manifest): Promise<Kind> {
  const written = kindAsWritten(manifest);
  // Discovery also takes other spellings, as kubectl's arguments do, and a manifest does not.
  const kind = await client.findKind(`${written.kind}.${written.version}.${written.group}`);
  if (kind?.kind === manifest.kind && apiVersionOf(kind) === manifest.apiVersion) return kind;
  requireAllowedKind(client.caller, kind ?? written);
  const hint = 'Check both with `kubectl api-resources`. A CRD must come before its objects';
  throw new Failure('INVALID_INPUT', `the cluster has no such kind in ${manifest.apiVersion}. ${hint}`);
}

/** As much of a kind as a manifest tells. */
export function kindAsWritten(manifest: Manifest): Kind {
  return {
    group: groupOf(manifest),
    version: manifest.apiVersion.split('/').at(-1) ?? '',
    kind: manifest.kind,
    plural: '',
    singular: '',
    shortNames: [],
    namespaced: true,
    verbs: [],
  };
}
