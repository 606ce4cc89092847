import type { AccessReviews } from '../../data/access-reviews.ts';
import type { ReadMode } from '../../data/dependencies.ts';
import type { NamespaceScope, ReadScope } from '../../data/selection.ts';
import { inKeyOrder } from '../../data/selection.ts';
import { type Action, actionOn, describeAction } from '../../kube/client/access-review.ts';
import type { Subject } from '../../kube/client/impersonation.ts';
import { KINDS, type Kind, sameKind } from '../../kube/kinds.ts';
import { Failure } from '../../lib/errors.ts';
import { isPattern, scopeHas } from '../../lib/namespace-scope.ts';

/** What a cluster's own RBAC allows one person. */
export class Rbac {
  constructor(
    private readonly reviews: AccessReviews,
    readonly subject: Subject,
    private readonly mode: ReadMode,
  ) {}

  allows(action: Action): Promise<boolean> {
    return this.reviews.allows(this.subject, action, this.mode);
  }

  async require(action: Action): Promise<void> {
    if (!(await this.allows(action))) throw this.#refusal(action);
  }

  async requireOn(verb: string, kind: Kind, namespace: NamespaceScope, name: string): Promise<void> {
    if (!(await this.allowsOn(verb, kind, namespace, name)))
      throw this.#refusal(actionOn(verb, kind, namespace, { name }));
  }

  /** One review serves all objects of the kind. Only if that is denied is the name asked about, for `resourceNames`. */
  async allowsOn(verb: string, kind: Kind, namespace: NamespaceScope, name: string): Promise<boolean> {
    return (
      (await this.allows(actionOn(verb, kind, namespace))) || this.allows(actionOn(verb, kind, namespace, { name }))
    );
  }

  mayGet(kind: Kind, namespace: NamespaceScope, name: string): Promise<boolean> {
    return this.allowsOn('get', kind, namespace, name);
  }

  /** Those of a scope's namespaces in which the action is allowed. Null is all that the scope has. */
  async whereAllowed(
    action: (namespace?: string) => Action,
    scope: readonly string[] | undefined,
  ): Promise<string[] | null> {
    if (await this.allows(action())) return null;
    // A cluster may have thousands of namespaces, so only those that a scope or a binding names are asked about.
    const bound = !scope || scope.some(isPattern) ? await this.reviews.boundNamespaces(this.subject, this.mode) : [];
    const named = scope?.filter((entry) => !isPattern(entry)) ?? [];
    const candidates = [...new Set([...named, ...bound.filter((each) => !scope || scopeHas(scope, each))])];
    const answers = await Promise.all(candidates.map((namespace) => this.allows(action(namespace))));
    return candidates.filter((_, index) => answers[index]);
  }

  /** The part of what the caller's scope allows of a kind that they may list. It fails if there is none. */
  async narrow(kind: Kind, readScope: ReadScope): Promise<ReadScope> {
    const list = (namespace?: string) => actionOn('list', kind, namespace);
    const isNamespaces = sameKind(kind, KINDS.Namespace);
    if (await this.allows(list())) return readScope;
    // Whoever has a role in a namespace may usually get that Namespace, but not list them all.
    const action = isNamespaces
      ? (name?: string) => (name ? actionOn('get', kind, undefined, { name }) : list())
      : list;
    const scope =
      readScope.only ?? (readScope.namespaces.includes(undefined) ? undefined : readScope.namespaces.map(String));
    const allowed = kind.namespaced || isNamespaces ? await this.whereAllowed(action, scope) : [];
    if (!allowed) return readScope;
    if (allowed.length === 0)
      throw this.#refusal(list(readScope.namespaces.length === 1 ? readScope.namespaces[0] : undefined));
    return isNamespaces ? { namespaces: [undefined], only: allowed.sort() } : { namespaces: inKeyOrder(allowed) };
  }

  #refusal(action: Action): Failure {
    return new Failure('FORBIDDEN', `the cluster's RBAC does not let "${this.subject.user}" ${describeAction(action)}`);
  }
}
