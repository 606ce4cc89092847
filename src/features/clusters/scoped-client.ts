import type { ReflectorHandle } from '../../kube/cache/reflectors.ts';
import type { Store } from '../../kube/cache/store.ts';
import { Collection } from '../../kube/client/collection.ts';
import { Writer } from '../../kube/client/writer.ts';
import type { ClusterConnection } from '../../kube/connection.ts';
import { KINDS, type Kind, sameKind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { Failure, failedWith, invalid } from '../../lib/errors.ts';
import { compareText } from '../../lib/listing.ts';
import { checkNamespace } from '../../lib/names.ts';
import type { WriteContext } from '../access/audited-mutation.ts';
import { type Caller, requireRole, seesNamespace } from '../access/caller.ts';

/** One namespace, or undefined for all namespaces and for cluster-wide objects. */
export type NamespaceScope = string | undefined;

/**
 * One cluster, limited to what one caller may do. Every read and write of a cluster starts here, so the scope is
 * checked here alone. A store may hold more than was asked for: read it by the namespace that came with it, and filter
 * with `sees`.
 */
export class ScopedClient<Cluster> {
  constructor(
    readonly cluster: Cluster,
    readonly caller: Caller,
    private readonly connection: ClusterConnection,
  ) {}

  /** The namespace of the kubeconfig's context. */
  get contextNamespace(): string | undefined {
    return this.connection.client.endpoint?.namespace;
  }

  findKind(name: string, missMs?: number): Promise<Kind | undefined> {
    return this.connection.discovery.find(name, missMs);
  }

  /** The kind that the argument at `path` names. */
  async kind(name: string, path = 'kind'): Promise<Kind> {
    const kind = await this.findKind(name);
    if (!kind) throw invalid(path, `the cluster has no kind "${name}"; \`kubectl api-resources\` lists those it has`);
    return kind;
  }

  /** A key for some namespaces sees what is in them, and of the cluster-wide objects only those Namespaces. */
  sees(kind: Kind, { namespace, name }: { namespace?: string; name: string }): boolean {
    if (this.caller.namespaces === null) return true;
    if (kind.namespaced) return namespace !== undefined && seesNamespace(this.caller, namespace);
    return sameKind(kind, KINDS.Namespace) && seesNamespace(this.caller, name);
  }

  /** The namespaces in which to look for a kind, in key order: `namespace`, or else all that the caller may see. */
  namespacesFor(kind: Kind, namespace: NamespaceScope): NamespaceScope[] {
    if (!kind.namespaced || namespace !== undefined) return [this.#check(kind, namespace)];
    return this.caller.namespaces?.toSorted((a, b) => compareText(`${a}/`, `${b}/`)) ?? [undefined];
  }

  /** The live objects in one of `namespacesFor`. */
  read(kind: Kind, namespace: NamespaceScope): Promise<{ store: Store; namespace: NamespaceScope }> {
    return this.#orInContextNamespace(kind, namespace, async (at) => ({
      store: await this.#reflectors.read(kind, at),
      namespace: at,
    }));
  }

  /**
   * The live objects of one namespace. With `wide` they come from the mirror of all namespaces where that is allowed:
   * the relations of a list that spans the cluster then take one watch, and not one for each namespace.
   */
  async store<T extends KubeObject>(kind: Kind, namespace: NamespaceScope, wide = false): Promise<Store<T>> {
    const at = this.#check(kind, namespace);
    const mayWiden = wide && at !== undefined && this.caller.namespaces === null;
    const store = await this.#reflectors.read(kind, mayWiden ? undefined : at).catch((error) => {
      if (mayWiden && failedWith(error, 'FORBIDDEN')) return this.#reflectors.read(kind, at);
      throw error;
    });
    // The kind says what its objects are.
    return store as unknown as Store<T>;
  }

  /** Keeps the mirror of one of `namespacesFor` running until it is released. */
  acquire<T extends KubeObject>(
    kind: Kind,
    namespace: NamespaceScope,
  ): Promise<ReflectorHandle<T> & { namespace: NamespaceScope }> {
    return this.#orInContextNamespace(kind, namespace, async (at) => {
      // The kind says what its objects are.
      const acquire = (await this.#reflectors.acquire(kind, at)) as unknown as ReflectorHandle<T>;
      return { ...acquire, namespace: at };
    });
  }

  /** Direct requests, for what no mirror has, such as logs. */
  collection<T extends KubeObject>(kind: Kind, namespace: NamespaceScope): Collection<T> {
    return new Collection(this.connection.client, kind, this.#check(kind, namespace));
  }

  checkSelectable(kind: Kind, namespace: NamespaceScope, fields: string[]): Promise<void> {
    return this.#orInContextNamespace(kind, namespace, (at) =>
      this.connection.checkSelectable(this.collection(kind, at), fields),
    );
  }

  writer<T extends KubeObject>(context: WriteContext, kind: Kind, namespace: NamespaceScope): Writer<T> {
    // A namespace that was given for a cluster-wide kind must not show the entry to that namespace's keys.
    if (!kind.namespaced && namespace !== undefined) context.note({ namespace: undefined });
    requireRole(context.caller, 'DEVELOPER');
    if (kind.namespaced && namespace === undefined) throw invalid('namespace', `a ${kind.kind} needs its namespace`);
    if (!kind.namespaced && context.caller.namespaces !== null) {
      throw new Failure('FORBIDDEN', `a key for some namespaces cannot create, change or delete a ${kind.kind}`);
    }
    return new Writer(this.connection.client, this.#reflectors, kind, this.#check(kind, namespace));
  }

  get #reflectors() {
    return this.connection.reflectors;
  }

  /** As with kubectl, a namespace that is given for a cluster-wide kind is ignored. */
  #check(kind: Kind, namespace: NamespaceScope): NamespaceScope {
    const at = kind.namespaced && namespace !== undefined ? checkNamespace('namespace', namespace) : undefined;
    if (this.caller.namespaces === null || sameKind(kind, KINDS.Namespace)) return at;
    if (at === undefined)
      throw new Failure('FORBIDDEN', `a key for some namespaces cannot see the cluster's ${kind.plural}`);
    if (!seesNamespace(this.caller, at)) throw new Failure('FORBIDDEN', `namespace "${at}" is outside the key's scope`);
    return at;
  }

  /** If the cluster's credentials may not read all namespaces, falls back on the namespace of their context. */
  async #orInContextNamespace<T>(
    kind: Kind,
    namespace: NamespaceScope,
    ask: (at: NamespaceScope) => Promise<T>,
  ): Promise<T> {
    const at = this.#check(kind, namespace);
    try {
      return await ask(at);
    } catch (error) {
      const home = this.contextNamespace;
      if (!failedWith(error, 'FORBIDDEN') || !kind.namespaced || at !== undefined || home === undefined) throw error;
      return ask(home);
    }
  }
}
