import type { V1CustomResourceDefinition } from '@kubernetes/client-node';
import { contentsOf } from '../kube/cache/direct-list.ts';
import { allOf, type Index, type Selector, selectorFor } from '../kube/cache/indexes.ts';
import { type Holders, Mirror } from '../kube/cache/mirror.ts';
import { type Scope, View } from '../kube/cache/view.ts';
import { canBeName } from '../kube/client/collection.ts';
import { KINDS, type Kind, OTHER_KINDS, qualifiedName } from '../kube/kinds.ts';
import { type KubeObject, objectKey, type Stored } from '../kube/objects.ts';
import { type Column, columnsOf } from '../kube/table/columns.ts';
import { Failure, failedWith, unless } from '../lib/errors.ts';
import { isPattern, scopeHas } from '../lib/namespace-scope.ts';
import type { ReadMode } from './dependencies.ts';
import { ObjectList, Watch } from './object-list.ts';
import type { ReadPlanner, Requester } from './read-planner.ts';
import { type NamespaceScope, parseSelectors, type ReadScope, type Selection, type Selectors } from './selection.ts';
import { metricsKindOf, type Usage } from './usage-source.ts';

/** What one caller may read. Its answers are promises, so that they can come from the cluster's own RBAC. */
export interface Authorizer {
  mayGet(kind: Kind, namespace: NamespaceScope, name: string): Promise<boolean>;
  /** Where to look for a kind: in `namespace`, or else wherever the caller may. It fails if that is forbidden. */
  mayList(kind: Kind, namespace: NamespaceScope): Promise<ReadScope>;
}

export interface ReaderOptions extends Requester, ReadMode {
  authorizer: Authorizer;
}

/**
 * One caller's way to read one cluster. It gives only what the caller may see, shows this replica's writes at once, and
 * gives no old data unless it is allowed to: a read of a mirror that is out of touch fails with UNAVAILABLE.
 */
export class Reader {
  constructor(
    private readonly planner: ReadPlanner,
    private readonly options: ReaderOptions,
  ) {}

  /** One object, unless it does not exist or the caller may not see it. */
  async get<T extends KubeObject>(kind: Kind, namespace: NamespaceScope, name: string): Promise<T | undefined> {
    const mayGet = await this.options.authorizer.mayGet(kind, namespace, name);
    return mayGet && canBeName(name) ? this.#get(kind, namespace, name) : undefined;
  }

  /** A custom kind's printer columns. Like discovery they describe the API, so every caller may read them. */
  async columns(kind: Kind): Promise<Column[] | undefined> {
    if (!kind.group.includes('.') || kind === KINDS.Ingress) return undefined;
    const definition = await this.#get<Stored<V1CustomResourceDefinition>>(
      OTHER_KINDS.CustomResourceDefinition,
      undefined,
      qualifiedName(kind),
    );
    return definition && columnsOf(definition, kind.version);
  }

  /** What the metrics API says of a pod or a node. */
  async usage(object: KubeObject): Promise<Usage | undefined> {
    const { authorizer, tenant } = this.options;
    const readScope = await unless(authorizer.mayList(metricsKindOf(object), object.metadata.namespace), 'FORBIDDEN');
    return readScope && this.planner.usage.of(object, this.options, tenant);
  }

  async list<T extends KubeObject>(kind: Kind, selectors: Selectors = {}): Promise<ObjectList<T>> {
    return this.#list(await this.select(kind, selectors));
  }

  async count(kind: Kind, selectors?: Selectors): Promise<number> {
    return (await this.list(kind, selectors)).count();
  }

  /** The objects that `index` files under `value`, in no order. */
  async byIndex<T extends KubeObject>(
    kind: Kind,
    namespace: NamespaceScope,
    index: Index<T>,
    value: string,
  ): Promise<T[]> {
    // The kind says what its objects are.
    const only = this.options.dependencies && selectorFor(index as Index, value);
    return (await this.#list<T>(await this.select(kind, { namespace }), only)).find(index, value);
  }

  /** Resolves once the watch is live or stale, and fails if the cluster refuses. The caller closes it. */
  async watch<T extends KubeObject>(kind: Kind, selectors: Selectors = {}, holders?: Holders): Promise<Watch<T>> {
    const { tenant } = this.options;
    const { namespaces, selector } = await this.select(kind, selectors);
    if (!kind.verbs.includes('watch')) throw new Failure('INVALID_INPUT', `${kind.plural} cannot be watched`);
    const hold = async (scope: Scope) => {
      const mirror = await this.planner.mirror(scope, { tenant, spansCluster: false });
      if (mirror.state === 'ended') throw mirror.failure;
      const held = mirror.hold(scope, holders ?? (() => [tenant]), selector);
      // From now on it is handed over if its mirror gives way.
      held.observe({ changed: () => undefined, stateChanged: () => undefined });
      return held;
    };
    const holding = namespaces.map((each) => this.#orInContextNamespace(kind, each, hold));
    const holds = await allOrNone(holding, (each) => each.release());
    return new Watch<T>(kind, holds, namespaces[0] === undefined ? holds[0]?.scope.namespace : undefined);
  }

  /** A watch of each kind, or none. */
  watchAll(kinds: Kind[], selectors: Selectors, holders?: Holders): Promise<Watch[]> {
    return allOrNone(
      kinds.map((kind) => this.watch(kind, selectors, holders)),
      (watch) => watch.close(),
    );
  }

  /** Checks the caller's permission and the selectors. */
  async select(kind: Kind, selectors: Selectors): Promise<Selection> {
    const { namespaces, only } = await this.options.authorizer.mayList(kind, selectors.namespace);
    const { selector, fields } = parseSelectors(kind, selectors);
    if (fields.length > 0) {
      await this.#orInContextNamespace(kind, namespaces[0], ({ namespace }) =>
        this.planner.connection.checkSelectable(this.planner.collection(kind, namespace), fields),
      );
    }
    if (!only) return { kind, namespaces, selector };
    const isAllowed: Selector = {
      matches: ({ metadata }) => scopeHas(only, metadata.namespace ?? metadata.name),
      terms: [],
    };
    return { kind, namespaces, only, selector: allOf([isAllowed, ...(selector ? [selector] : [])]) };
  }

  async #get<T extends KubeObject>(kind: Kind, namespace: NamespaceScope, name: string): Promise<T | undefined> {
    const { dependencies } = this.options;
    const scope = { kind, namespace: kind.namespaced ? namespace : undefined, name };
    const found = await this.planner.object(scope, this.options, dependencies !== undefined).catch((error) => {
      dependencies?.poll();
      throw error;
    });
    if (found instanceof Mirror)
      return new ObjectList<T>([this.#use(found, scope)]).get(objectKey(scope.namespace, name));
    dependencies?.poll();
    // The kind says what its objects are.
    return found as T | undefined;
  }

  /** `only` is the part of the list that the result depends on, if it is not all of it. */
  async #list<T extends KubeObject>(selection: Selection, only?: Selector): Promise<ObjectList<T>> {
    const { kind, namespaces, selector } = selection;
    const read = (scope: Scope) => this.#view(scope, selector, only);
    try {
      return new ObjectList(await Promise.all(namespaces.map((each) => this.#orInContextNamespace(kind, each, read))));
    } catch (error) {
      const known = kind === KINDS.Namespace && failedWith(error, 'FORBIDDEN') ? await this.#byName(selection) : [];
      if (known.length === 0) throw error;
      return new ObjectList([new View(contentsOf(known), { kind }, selector)]);
    }
  }

  async #view(scope: Scope, selector: Selector | undefined, only: Selector | undefined): Promise<View> {
    const { tenant, dependencies } = this.options;
    if (scope.kind.verbs.includes('watch')) {
      const mirror = await this.planner.mirror(scope, this.options);
      const onlyWatchIsForbidden = failedWith(mirror.failure, 'FORBIDDEN') && mirror.hasListed;
      if (!onlyWatchIsForbidden) return this.#use(mirror, scope, selector, only);
    }
    dependencies?.poll();
    return new View(await this.planner.list(scope, tenant), scope, selector);
  }

  #use(mirror: Mirror, scope: Scope, selector?: Selector, only = selector): View {
    this.planner.connection.mirrors.touch(mirror);
    const { dependencies, tenant, allowsStale } = this.options;
    dependencies?.onMirror(mirror, scope, tenant, only);
    const isUsable = mirror.state === 'live' || (allowsStale && mirror.state === 'stale' && mirror.hasListed);
    if (!isUsable) throw mirror.failure;
    return mirror.view(scope, selector);
  }

  /** The Namespaces that can be read by name. Credentials for one namespace may usually get it, but not list it. */
  async #byName({ kind, only }: Selection): Promise<KubeObject[]> {
    const home = this.planner.connection.client.endpoint?.namespace;
    const found: KubeObject[] = [];
    this.options.dependencies?.poll();
    for (const name of only?.filter((entry) => !isPattern(entry)) ?? (home ? [home] : [])) {
      const namespace = await unless(this.planner.collection(kind, undefined).get(name), 'FORBIDDEN', 'NOT_FOUND');
      if (namespace) found.push(namespace);
    }
    return found;
  }

  /** If the cluster's credentials may not read all namespaces, falls back on the namespace of their context. */
  #orInContextNamespace<T>(kind: Kind, namespace: NamespaceScope, ask: (scope: Scope) => Promise<T>): Promise<T> {
    const home = this.planner.connection.client.endpoint?.namespace;
    if (!kind.namespaced || namespace !== undefined || home === undefined) return ask({ kind, namespace });
    return ask({ kind }).catch((error) => {
      if (!failedWith(error, 'FORBIDDEN')) throw error;
      return ask({ kind, namespace: home });
    });
  }
}

/** Like `Promise.all`, but if one fails, the others are undone. */
async function allOrNone<T>(promises: Promise<T>[], undo: (value: T) => void): Promise<T[]> {
  const outcomes = await Promise.allSettled(promises);
  const values = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
  const refusal = outcomes.find((outcome) => outcome.status === 'rejected');
  if (!refusal) return values;
  for (const value of values) undo(value);
  throw refusal.reason;
}
