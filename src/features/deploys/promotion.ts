import { KINDS } from '../../kube/kinds.ts';
import {
  isFields,
  type Manifest,
  podSpecPath,
  titleOf,
  typeOf,
  withAt,
  withoutAt,
} from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { authoritiesOf, type Caller, hasRole, isPerson, seesCluster, seesNamespace } from '../access/caller.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { pullSecretName } from '../pull-secrets/secret.ts';
import { checkHost } from './app.ts';
import { APP_LABEL, type DeployInput, type DeployRun, type Item, isNamespace, itemsOf } from './deploy.ts';
import { refersTo } from './namespace-references.ts';
import { listIn, type PullSource, sourcesOf, withPullSecrets } from './workload.ts';

export interface Move {
  /** The two namespaces. */
  from: string;
  to: string;
  /** The target's host for each of the source's. */
  hosts: Record<string, string>;
  /** The registries that the caller may use at the target. */
  registries: PullSource[];
}

const BINDINGS = ['RoleBinding.rbac.authorization.k8s.io', 'ClusterRoleBinding.rbac.authorization.k8s.io'];

/** A run's objects as they are to be in another namespace or cluster. */
export function promoted(source: DeployInput, move: Move): Pick<DeployInput, 'stages' | 'skipped'> {
  const items = itemsOf(source.stages);
  requireOneNamespace(items, move.from);
  checkHosts(items, move.hosts);
  const isTypedWorkload = ({ runs, manifest }: Item, app: string) =>
    runs && manifest.metadata.labels?.[APP_LABEL] === app;
  const typed = source.stages.filter(({ app, items }) => items.some((item) => isTypedWorkload(item, app)));
  const sourceSecrets = source.registryIds.map((id) => pullSecretName({ id }));
  const stages = source.stages.map(({ app, items }) => {
    // An app with no type is applied as it is written, so the gateway gives it no pull secrets.
    const isTyped = typed.some((stage) => stage.app === app);
    const pulling = (item: Item) => (isTyped ? withTargetsPullSecrets(item, sourceSecrets, move.registries) : item);
    return { app, items: items.map((item) => moved(pulling(item), move)) };
  });
  return { stages, skipped: source.skipped?.map((item) => moved(item, move)) };
}

/** Whoever deploys a Secret can read it, so to promote one takes being able to read it where it is. */
export async function requireReadsSecrets(clusters: Clusters, caller: Caller, run: DeployRun, input: DeployInput) {
  const { clusterId: id, projectId, namespace } = run;
  const secrets = itemsOf(input.stages).filter(({ manifest }) => typeOf(manifest) === 'Secret');
  const develops = authoritiesOf(caller).some(
    (each) => hasRole(each, 'DEVELOPER') && seesCluster(each, { id, projectId }) && seesNamespace(each, namespace),
  );
  for (const { manifest } of secrets) {
    const client = (await clusters.find(caller, id))?.for(caller);
    // The RBAC of a cluster that has been removed cannot be asked.
    const mayGet = (await client?.mayGet(KINDS.Secret, namespace, manifest.metadata.name)) ?? !isPerson(caller);
    if (develops && mayGet) continue;
    const remedy = 'ask a DEVELOPER who can to promote it, or keep the values in an env group';
    throw new Failure(
      'FORBIDDEN',
      `the run holds ${titleOf(manifest)}, which you cannot read in "${namespace}": ${remedy}`,
    );
  }
}

function requireOneNamespace(items: Item[], own: string): void {
  for (const { manifest } of items) {
    const namespace = isNamespace(manifest) ? manifest.metadata.name : manifest.metadata.namespace || own;
    if (namespace !== own)
      throw invalid(
        'from',
        `its ${titleOf(manifest)} names "${namespace}", and only a run within one namespace can be promoted`,
      );
  }
}

function checkHosts(items: Item[], hosts: Move['hosts']): void {
  const served = new Set(items.flatMap(({ manifest }) => hostsOf(manifest)));
  for (const [from, to] of Object.entries(hosts)) {
    if (!served.has(from)) throw invalid('hosts', `no Ingress of the run has the host "${from.slice(0, 253)}"`);
    checkHost('hosts', to);
  }
}

function withTargetsPullSecrets(item: Item, sourceSecrets: string[], registries: PullSource[]): Item {
  const { manifest, runs } = item;
  const path = podSpecPath(manifest);
  if (!path) return item;
  const added: unknown[] = [...sourceSecrets, ...(runs?.buildSecrets ?? [])];
  const own = listIn(manifest, 'imagePullSecrets').filter((each) => !added.includes(valueAt(each, ['name'])));
  const bare =
    own.length > 0
      ? withAt(manifest, [...path, 'imagePullSecrets'], own)
      : withoutAt(manifest, path, ['imagePullSecrets']);
  const secrets = sourcesOf(manifest, registries).map(({ secretName }) => secretName);
  return { ...item, manifest: withPullSecrets(bare, secrets), runs: runs && { ...runs, buildSecrets: undefined } };
}

function moved(item: Item, { from, to, hosts }: Move): Item {
  let manifest = withoutAt(item.manifest, ['metadata'], ['namespace']);
  if (isNamespace(manifest)) manifest = withAt(manifest, ['metadata', 'name'], to);
  // Left alone, a binding would give the source's service account a role at the target.
  if (BINDINGS.includes(typeOf(manifest)))
    manifest = mapAt(manifest, ['subjects'], (subject) => movedSubject(subject, from, to));

  const keptHost = hostsOf(manifest).find((host) => !Object.hasOwn(hosts, host));
  const rename = (host: unknown) => valueAt(hosts, [String(host)]) ?? host;
  if (isIngress(manifest))
    manifest = mapAt(mapAt(manifest, ['spec', 'rules', 'host'], rename), ['spec', 'tls', 'hosts'], rename);

  const isSearched = from !== to && typeOf(manifest) !== 'Secret';
  const promotionWarnings = [
    ...(keptHost ? [`it has the source's host "${keptHost}": \`hosts\` gives it another`] : []),
    ...(isSearched && refersTo(manifest, from) ? [`it still refers to "${from}"`] : []),
  ];
  return { ...item, manifest, warning: item.warning?.replaceAll(`"${from}"`, `"${to}"`), promotionWarnings };
}

/** A binding names service accounts by their namespace, by their user name, or by their namespace's group. */
function movedSubject(subject: unknown, from: string, to: string): unknown {
  if (!isFields(subject)) return subject;
  if (subject.namespace === from) return { ...subject, namespace: to };
  if (typeof subject.name !== 'string') return subject;
  return {
    ...subject,
    name: subject.name.replace(new RegExp(`^(system:serviceaccounts?):${from}(?=:|$)`), `$1:${to}`),
  };
}

const isIngress = (manifest: Manifest) => typeOf(manifest) === 'Ingress.networking.k8s.io';

function hostsOf(manifest: Manifest): string[] {
  const listAt = (root: unknown, ...path: string[]) => [valueAt(root, path)].flat();
  const inRules = listAt(manifest, 'spec', 'rules').flatMap((rule) => listAt(rule, 'host'));
  const inTls = listAt(manifest, 'spec', 'tls').flatMap((entry) => listAt(entry, 'hosts'));
  return isIngress(manifest) ? [...inRules, ...inTls].filter((host) => typeof host === 'string') : [];
}

/** A copy in which each value at `path` has gone through `change`. The path goes through every item of a list. */
function mapAt<T extends object>(root: T, [key = '', ...rest]: string[], change: (value: unknown) => unknown): T {
  const mapped = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(mapped);
    if (rest.length === 0) return change(value);
    return isFields(value) ? mapAt(value, rest, change) : value;
  };
  const value = valueAt(root, [key]);
  return value === undefined ? root : withAt(root, [key], mapped(value));
}
