import type { ReadPlanner } from '../../data/read-planner.ts';
import { type Authorizer, Reader } from '../../data/reader.ts';
import type { NamespaceScope } from '../../data/selection.ts';
import { inKeyOrder, type ReadScope } from '../../data/selection.ts';
import type { Transport } from '../../kube/client/client.ts';
import { Collection } from '../../kube/client/collection.ts';
import { type WriteListener, Writer } from '../../kube/client/writer.ts';
import { KINDS, type Kind, sameKind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { checkNamespace } from '../../lib/names.ts';
import { isPattern } from '../../lib/namespace-scope.ts';
import type { WriteContext } from '../access/audited-mutation.ts';
import { type Caller, holderOf, managesNamespace, requireRole, seesNamespace, tenantOf } from '../access/caller.ts';
import { mention } from '../access/mentions.ts';
import type { Rbac } from './rbac.ts';

/**
 * One cluster, limited to what one caller may do. Every read and write of a cluster starts here, so the scope is
 * checked here alone.
 */
export class ScopedClient<Cluster> implements Authorizer {
  readonly reader: Reader;

  constructor(
    readonly cluster: Cluster,
    readonly caller: Caller,
    private readonly planner: ReadPlanner,
    /** Set for a person in a cluster whose own RBAC applies. Their requests are then impersonated. */
    readonly rbac?: Rbac,
  ) {
    this.reader = new Reader(planner, {
      authorizer: this,
      tenant: tenantOf(caller),
      spansCluster: caller.namespaces === null,
      dependencies: caller.dependencies,
      allowsStale: caller.allowsStale,
    });
  }

  findKind(name: string, missMs?: number): Promise<Kind | undefined> {
    return this.planner.findKind(name, this.caller, missMs);
  }

  /** The kinds that the caller could list, by name. */
  async kinds(maxAgeMs: number): Promise<Kind[]> {
    const isVisible = (kind: Kind) => this.caller.namespaces === null || kind.namespaced || kind === KINDS.Namespace;
    return (await this.planner.kinds(this.caller, maxAgeMs)).filter(
      (kind) => kind.verbs.includes('list') && isVisible(kind),
    );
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

  async mayGet(kind: Kind, namespace: NamespaceScope, name: string): Promise<boolean> {
    if (!this.sees(kind, { namespace, name })) return false;
    this.#check(kind, namespace);
    return this.rbac?.mayGet(kind, namespace, name) ?? true;
  }

  async mayList(kind: Kind, namespace: NamespaceScope): Promise<ReadScope> {
    const readScope = this.#readScope(kind, namespace);
    return this.rbac?.narrow(kind, readScope) ?? readScope;
  }

  /** Direct requests, for what no mirror has, such as logs, and for what a write must know at first hand. */
  collection<T extends KubeObject>(kind: Kind, namespace: NamespaceScope): Collection<T> {
    return new Collection(this.#transport, kind, this.#check(kind, namespace));
  }

  writer<T extends KubeObject>(context: WriteContext, kind: Kind, namespace: NamespaceScope): Writer<T> {
    // A namespace that was given for a cluster-wide kind must not show the entry to that namespace's keys.
    if (!kind.namespaced && namespace !== undefined) context.note({ namespace: undefined });
    context.note({ mentions: [mention(kind, namespace)] });
    requireRole(context.caller, 'DEVELOPER');
    if (kind.namespaced && namespace === undefined) throw invalid('namespace', `a ${kind.kind} needs its namespace`);
    if (!kind.namespaced && context.caller.namespaces !== null) {
      const but = kind === KINDS.Namespace ? ', but can create and delete those that a pattern of its own matches' : '';
      throw new Failure('FORBIDDEN', `${this.#scoped} cannot create, change or delete a ${kind.kind}${but}`);
    }
    const { mirrors } = this.planner.connection;
    const listener: WriteListener = {
      written(scope, answer) {
        context.note({ hasEffect: true });
        return mirrors.written(scope, answer);
      },
      deleted(scope, uid) {
        context.note({ hasEffect: true });
        mirrors.deleted(scope, uid);
      },
    };
    return new Writer(this.#transport, listener, kind, this.#check(kind, namespace));
  }

  /** For creating or deleting one Namespace, which a pattern in the scope allows. */
  namespaceWriter<T extends KubeObject>(context: WriteContext, name: string): Writer<T> {
    const isOwn = managesNamespace(context.caller, name);
    const caller = isOwn ? { ...context.caller, namespaces: null } : context.caller;
    return this.writer({ caller, note: (subject) => context.note(subject) }, KINDS.Namespace, undefined);
  }

  get #transport(): Transport {
    const { client } = this.planner.connection;
    return this.rbac ? client.as(this.rbac.subject) : client;
  }

  get #scoped(): string {
    return `a ${holderOf(this.caller)} for some namespaces`;
  }

  /** A scope with a pattern is read from a mirror of all namespaces, and so follows them as they come and go. */
  #readScope(kind: Kind, namespace: NamespaceScope): ReadScope {
    const scope = this.caller.namespaces ?? undefined;
    if (!kind.namespaced) return { namespaces: [this.#check(kind, namespace)], only: scope };
    if (namespace !== undefined) return { namespaces: [this.#check(kind, namespace)] };
    return !scope || scope.some(isPattern)
      ? { namespaces: [undefined], only: scope }
      : { namespaces: inKeyOrder(scope) };
  }

  /** As with kubectl, a namespace that is given for a cluster-wide kind is ignored. */
  #check(kind: Kind, namespace: NamespaceScope): NamespaceScope {
    const at = kind.namespaced && namespace !== undefined ? checkNamespace('namespace', namespace) : undefined;
    if (this.caller.namespaces === null || sameKind(kind, KINDS.Namespace)) return at;
    if (at === undefined) throw new Failure('FORBIDDEN', `${this.#scoped} cannot see the cluster's ${kind.plural}`);
    if (!seesNamespace(this.caller, at))
      throw new Failure('FORBIDDEN', `namespace "${at}" is outside the ${holderOf(this.caller)}'s scope`);
    return at;
  }
}
