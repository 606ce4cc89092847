import type { V1RoleBinding } from '@kubernetes/client-node';
import type { Index } from '../kube/cache/indexes.ts';
import { groupsOf } from '../kube/client/access-review.ts';
import type { Subject } from '../kube/client/impersonation.ts';
import { RBAC_KINDS } from '../kube/kinds.ts';
import type { KubeObject, Stored } from '../kube/objects.ts';
import type { Watch } from './object-list.ts';
import type { Reader } from './reader.ts';

/** Or a ClusterRoleBinding, which has the same fields. */
type Binding = Stored<V1RoleBinding>;

/** Whose rights a change may have altered, and where. No namespace stands for all. */
export interface RbacChange {
  principals: readonly string[];
  namespace: string | undefined;
}

const byPrincipal: Index<Binding> = ({ subjects = [] }) => subjects.map(({ kind, name }) => `${kind} ${name}`);
const byRole: Index<Binding> = ({ roleRef, metadata }) => [roleName(roleRef.kind, metadata.namespace, roleRef.name)];

function roleName(kind: string, namespace: string | undefined, name: string): string {
  return kind === 'Role' ? `${namespace}/${name}` : name;
}

/** The names by which a binding can mean this subject. */
export function principalsOf(subject: Subject): string[] {
  return [`User ${subject.user}`, ...groupsOf(subject).map((group) => `Group ${group}`)];
}

/** A cluster's roles and bindings. It decides nothing, and only says whom to review again, and where to look. */
export class RbacWatch {
  private constructor(private readonly watches: Watch[]) {}

  /** `onEnd` is called if it can no longer tell of changes. */
  static async open(reader: Reader, onChange: (change: RbacChange) => void, onEnd: () => void): Promise<RbacWatch> {
    const rbac = new RbacWatch(await reader.watchAll(Object.values(RBAC_KINDS), {}));
    for (const watch of rbac.watches) {
      watch.observe({
        changed(object, before) {
          for (const binding of [object, before].flatMap((each) => (each ? rbac.#bindingsOf(each) : [])))
            onChange({ principals: byPrincipal(binding), namespace: binding.metadata.namespace });
        },
        stateChanged: () => (watch.state === 'ended' || watch.state === 'syncing') && onEnd(),
      });
    }
    const failure = rbac.watches.find(({ hasListed }) => !hasListed)?.failure;
    if (failure) rbac.close();
    if (failure) throw failure;
    return rbac;
  }

  /** The namespaces in which a RoleBinding names the subject. */
  namespacesOf(subject: Subject): string[] {
    const bindings = principalsOf(subject).flatMap((principal) => this.#bindings(byPrincipal, principal));
    return [...new Set(bindings.flatMap(({ metadata }) => metadata.namespace ?? []))].sort();
  }

  close(): void {
    for (const watch of this.watches) watch.close();
  }

  /** A binding itself, or those that refer to a role. */
  #bindingsOf(object: KubeObject): Binding[] {
    const { kind, metadata } = object;
    // The kind says what the object is.
    return kind.endsWith('Binding')
      ? [object as Binding]
      : this.#bindings(byRole, roleName(kind, metadata.namespace, metadata.name));
  }

  #bindings(index: Index<Binding>, value: string): Binding[] {
    // These two watches are of bindings.
    const watches = this.watches.filter(({ kind }) => kind.kind.endsWith('Binding')) as Watch<Binding>[];
    return watches.flatMap((watch) => watch.find(index, value));
  }
}
