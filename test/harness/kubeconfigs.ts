import { stringify } from 'yaml';
import type { KeyPair } from '../../lab/certificates.ts';
import type { Access } from '../../lab/kube.ts';

export interface Entries {
  cluster: object;
  user?: object;
  context?: object;
}

/** A kubeconfig with a cluster, a user and a context for each name. The first is the current one. */
export function configOf(contexts: Record<string, Entries>) {
  const entries = Object.entries(contexts);
  return {
    apiVersion: 'v1',
    clusters: entries.map(([name, { cluster }]) => ({ cluster, name })),
    contexts: entries.map(([name, { context }]) => ({ context: { cluster: name, user: name, ...context }, name })),
    'current-context': entries[0]?.[0],
    kind: 'Config',
    preferences: {},
    users: entries.map(([name, { user = {} }]) => ({ name, user })),
  };
}

/** Laid out as kubectl writes it. */
export function yamlOf(config: object): string {
  return stringify(config, { version: '1.1', lineWidth: 0, indentSeq: false, aliasDuplicateObjects: false });
}

export function clusterEntry({ server, ca }: Pick<Access, 'server' | 'ca'>) {
  return { 'certificate-authority-data': btoa(ca), server };
}

export function certificateEntry({ cert, key }: KeyPair) {
  return { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) };
}

export function entriesFor(access: Access): Entries {
  return { cluster: clusterEntry(access), user: { token: access.token } };
}
