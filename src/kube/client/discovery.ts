import { CachedPromise } from '../../lib/cached-promise.ts';
import { Failure } from '../../lib/errors.ts';
import { compareText } from '../../lib/listing.ts';
import { fullName, KINDS, type Kind, matchKind, qualifiedName } from '../kinds.ts';
import { AggregatedApiDown } from './api-error.ts';
import type { KubeClient } from './client.ts';

interface GroupList {
  kind: string;
  items?: { metadata: { name?: string }; versions?: DiscoveredVersion[] }[];
}

interface DiscoveredVersion {
  version: string;
  /** `Stale` while the aggregated API server that serves it does not answer. */
  freshness?: string;
  resources?: DiscoveredResource[];
}

interface Discovered {
  kinds: Kind[];
  down: { group: string; version: string }[];
}

interface DiscoveredResource {
  resource: string;
  responseKind?: { kind: string };
  scope: 'Namespaced' | 'Cluster';
  singularResource: string;
  shortNames?: string[];
  verbs: string[];
}

const ACCEPT = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join(',');
const BUILT_IN = Object.values(KINDS);
const KEEP_MS = 60_000;

/** One of the kinds that every cluster has. */
export function builtInKind(name: string): Kind | undefined {
  return matchKind(BUILT_IN, name);
}

/** The kinds that one cluster serves. An unknown name makes it ask the cluster again, so later CRDs are found. */
export class Discovery {
  readonly #kinds = new CachedPromise<Discovered>(KEEP_MS);

  constructor(private readonly client: KubeClient) {}

  /**
   * Finds a kind by name. "Not found" may come from a list up to `missMs` old; by default from a fresh one. It fails
   * if the kind may belong to an aggregated API that is down.
   */
  async find(name: string, missMs = 0): Promise<Kind | undefined> {
    const now = performance.now();
    const read = () => this.#read();
    const known = builtInKind(name) ?? matchKind((await this.#kinds.get(read)).kinds, name);
    if (known) return known;
    const { kinds, down } = await this.#kinds.get(read, now - missMs);
    const kind = matchKind(kinds, name);
    const suffix = name.toLowerCase().split('.').slice(1).join('.');
    const suspects = down.filter(({ group, version }) => group.startsWith(suffix) || suffix === `${version}.${group}`);
    if (!kind && suspects.length > 0)
      throw new AggregatedApiDown(suspects.map((each) => `${each.group}/${each.version}`));
    return kind;
  }

  /** Each kind in its preferred version, from a list up to `maxAgeMs` old. */
  async all(maxAgeMs: number): Promise<Kind[]> {
    const { kinds } = await this.#kinds.get(() => this.#read(), performance.now() - maxAgeMs);
    const preferred = new Map(kinds.toReversed().map((kind) => [qualifiedName(kind), kind]));
    return [...preferred].sort(([a], [b]) => compareText(a, b)).map(([, kind]) => kind);
  }

  forget(): void {
    this.#kinds.clear();
  }

  /** Groups and versions arrive in order of preference, which is the order in which names are matched. */
  async #read(): Promise<Discovered> {
    const lists = await Promise.all(
      ['/api', '/apis'].map((path) => this.client.json<GroupList>({ path, accept: ACCEPT })),
    );
    if (lists.some((list) => list.kind !== 'APIGroupDiscoveryList')) {
      throw new Failure('UNAVAILABLE', 'finding this kind takes aggregated discovery, which came in Kubernetes 1.27');
    }
    const versions = lists
      .flatMap((list) => list.items ?? [])
      .flatMap(({ metadata, versions = [] }) => versions.map((each) => ({ group: metadata.name ?? '', ...each })));
    const down = versions.filter(({ freshness }) => freshness === 'Stale');
    const kinds = versions
      .filter((each) => !down.includes(each))
      .flatMap(({ group, version, resources = [] }) => resources.map((resource) => kindOf(group, version, resource)))
      .filter((kind) => kind.kind !== '')
      .map((kind) => BUILT_IN.find((known) => fullName(known) === fullName(kind)) ?? kind);
    return { kinds, down };
  }
}

function kindOf(group: string, version: string, resource: DiscoveredResource): Kind {
  return {
    group,
    version,
    kind: resource.responseKind?.kind ?? '',
    plural: resource.resource,
    singular: resource.singularResource || resource.resource,
    shortNames: resource.shortNames ?? [],
    namespaced: resource.scope === 'Namespaced',
    verbs: resource.verbs,
  };
}
