import { CachedPromise } from '../../lib/cached-promise.ts';
import { Failure } from '../../lib/errors.ts';
import { fullName, KINDS, type Kind, matchKind } from '../kinds.ts';
import type { KubeClient } from './client.ts';

interface GroupList {
  kind: string;
  items?: { metadata: { name?: string }; versions?: { version: string; resources?: DiscoveredResource[] }[] }[];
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

/** The kinds that one cluster serves. An unknown name makes it ask the cluster again, so later CRDs are found. */
export class Discovery {
  readonly #kinds = new CachedPromise<Kind[]>(KEEP_MS);

  constructor(private readonly client: KubeClient) {}

  /** Finds a kind by name. "Not found" may come from a list up to `missMs` old; by default from a fresh one. */
  async find(name: string, missMs = 0): Promise<Kind | undefined> {
    const now = performance.now();
    const read = () => this.#read();
    return (
      matchKind(BUILT_IN, name) ??
      matchKind(await this.#kinds.get(read), name) ??
      matchKind(await this.#kinds.get(read, now - missMs), name)
    );
  }

  forget(): void {
    this.#kinds.clear();
  }

  /** Groups and versions arrive in order of preference, which is the order in which names are matched. */
  async #read(): Promise<Kind[]> {
    const lists = await Promise.all(
      ['/api', '/apis'].map((path) => this.client.json<GroupList>({ path, accept: ACCEPT })),
    );
    if (lists.some((list) => list.kind !== 'APIGroupDiscoveryList')) {
      throw new Failure('UNAVAILABLE', 'finding this kind takes aggregated discovery, which came in Kubernetes 1.27');
    }
    return lists
      .flatMap((list) => list.items ?? [])
      .flatMap(({ metadata, versions = [] }) =>
        versions.flatMap(({ version, resources = [] }) =>
          resources.map((resource) => ({
            group: metadata.name ?? '',
            version,
            kind: resource.responseKind?.kind ?? '',
            plural: resource.resource,
            aliases: [resource.singularResource, ...(resource.shortNames ?? [])].filter(Boolean),
            namespaced: resource.scope === 'Namespaced',
            verbs: resource.verbs,
          })),
        ),
      )
      .filter((kind) => kind.kind !== '')
      .map((kind) => BUILT_IN.find((known) => fullName(known) === fullName(kind)) ?? kind);
  }
}
