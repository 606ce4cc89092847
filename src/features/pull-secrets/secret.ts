import type { V1Secret } from '@kubernetes/client-node';
import { type KubeObject, keyOf, objectKey, type Stored } from '../../kube/objects.ts';
import type { Login } from '../../lib/login.ts';
import { writeDockerConfig } from '../../oci/docker-config.ts';
import { LOGIN_LABEL } from '../clusters/scoped-key-rules.ts';

export type Secret = Stored<V1Secret>;
type Strings = Record<string, string>;

/** What a pull secret should hold, in whichever namespace. */
export interface Content {
  kind: 'registry' | 'policy';
  /** The id of that registry or policy. */
  owner: string;
  name: string;
  config: string;
  labels: Strings;
  annotations: Strings;
}

export type SecretAction =
  | { verb: 'create'; body: object }
  | { verb: 'patch' | 'replace'; body: object; found: Secret }
  | { verb: 'leave' | 'refuse'; found: Secret };

export const CONFIG_TYPE = 'kubernetes.io/dockerconfigjson';
export const CONFIG_KEY = '.dockerconfigjson';

/** Holds the owner's id and the Secret's own namespace and name, so that a copy which someone has made is not ours. */
const OWNER = 'fairlead.dev/owner';
/** Annotations that list the keys which the gateway has set, so that it can later remove those and no others. */
const LISTS = { labels: 'fairlead.dev/labels', annotations: 'fairlead.dev/annotations' };

/** The name of a registry's Secret. It comes from the id, so it survives a rename and no other project has it. */
export function pullSecretName({ id }: { id: string }): string {
  return `fairlead-${id.replace('_', '-')}`;
}

export function registryContent(id: string, auths: Iterable<[string, Login]>): Content {
  const config = writeDockerConfig(new Map(auths));
  return { kind: 'registry', owner: id, name: pullSecretName({ id }), config, labels: {}, annotations: {} };
}

export function ownerIdOf(secret: KubeObject): string | undefined {
  const [id, location] = secret.metadata.annotations?.[OWNER]?.split(' ') ?? [];
  return location === keyOf(secret) ? id : undefined;
}

/** The write that gives the Secret its content. `found` has its values. Labels that others have added stay. */
export function actionFor(content: Content, namespace: string, found: Secret | undefined): SecretAction {
  const { name } = content;
  const { labels, annotations } = marksOf(content, namespace);
  const data = { [CONFIG_KEY]: Buffer.from(content.config).toString('base64') };
  if (!found) return { verb: 'create', body: { metadata: { name, labels, annotations }, type: CONFIG_TYPE, data } };
  if (ownerIdOf(found) !== content.owner) return { verb: 'refuse', found };

  const { metadata } = found;
  const listed = (list: string) => metadata.annotations?.[list]?.split(',') ?? [];
  const patch = {
    labels: difference(metadata.labels, labels, listed(LISTS.labels)),
    annotations: difference(metadata.annotations, annotations, [...listed(LISTS.annotations), ...Object.values(LISTS)]),
  };
  const hasData = found.data?.[CONFIG_KEY] === data[CONFIG_KEY];
  if (found.type !== CONFIG_TYPE || (found.immutable && !hasData)) {
    const kept = {
      labels: patched(metadata.labels, patch.labels),
      annotations: patched(metadata.annotations, patch.annotations),
    };
    return { verb: 'replace', found, body: { metadata: { name, ...kept }, type: CONFIG_TYPE, data } };
  }
  if (hasData && Object.keys({ ...patch.labels, ...patch.annotations }).length === 0) return { verb: 'leave', found };
  return { verb: 'patch', found, body: { metadata: { resourceVersion: metadata.resourceVersion, ...patch }, data } };
}

function marksOf(content: Content, namespace: string): { labels: Strings; annotations: Strings } {
  const annotations: Strings = {
    ...content.annotations,
    [OWNER]: `${content.owner} ${objectKey(namespace, content.name)}`,
  };
  for (const side of ['labels', 'annotations'] as const) {
    const keys = Object.keys(content[side]).sort().join();
    if (keys) annotations[LISTS[side]] = keys;
  }
  return { labels: { ...content.labels, [LOGIN_LABEL]: content.kind }, annotations };
}

/** The merge patch that sets `wanted`, and removes those of `ours` that are no longer among them. */
function difference(have: Strings = {}, wanted: Strings, ours: string[]): Record<string, string | null> {
  const dropped = ours.filter((key) => Object.hasOwn(have, key) && !Object.hasOwn(wanted, key));
  const changed = Object.entries(wanted).filter(([key, value]) => have[key] !== value);
  return Object.fromEntries([...dropped.map((key) => [key, null]), ...changed]);
}

function patched(have: Strings = {}, patch: Record<string, string | null>): object {
  return Object.fromEntries(Object.entries({ ...have, ...patch }).filter(([, value]) => value !== null));
}
