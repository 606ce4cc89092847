import { Failure, invalid } from '../../lib/errors.ts';
import { checkScopeEntry } from '../../lib/namespace-scope.ts';
import { type Authority, authoritiesOf, holderOf, type Permissions, ROLES, type Scope, widerList } from './caller.ts';

/** Clusters and registries are ids, of one project's. */
export type ScopeInput = Partial<Record<keyof Scope, string[]>>;

const MAX_ENTRIES = 1000;

/** The scope of a new key or grant. */
export function readScope(input: ScopeInput): Record<keyof Scope, string[] | null> {
  const namespaces = readList('namespaces', input.namespaces)?.map((entry) => checkScopeEntry('namespaces', entry));
  return {
    clusters: readList('clusters', input.clusters),
    namespaces: namespaces ?? null,
    // A scope of some namespaces has no registries unless they are listed, since deploying hands out their pull logins.
    registries: readList('registries', input.registries) ?? (namespaces ? [] : null),
  };
}

export function readList(path: string, list: string[] | undefined): string[] | null {
  if (list?.length === 0) throw invalid(path, 'the list is empty: name at least one, or omit it to allow all');
  if (list && list.length > MAX_ENTRIES)
    throw new Failure('LIMIT_EXCEEDED', `a key or grant names at most ${MAX_ENTRIES} ${path}`);
  return list ? [...new Set(list)].sort() : null;
}

export function refuseWider(maker: Permissions, scope: Scope): void {
  const wider = widerList(scope, maker);
  if (wider)
    throw new Failure(
      'FORBIDDEN',
      `a ${holderOf(maker)} cannot make a wider one: give \`${wider}\` from within its own scope`,
    );
}

/** Whether the caller is an ADMIN whose own scope takes in that of a key or grant. */
export function manages(caller: Permissions, made: Scope & { projectId: string }): boolean {
  return authoritiesOf(caller, made.projectId).some((each) => each.role === 'ADMIN' && !widerList(made, each));
}

/** All namespaces count most, then the number of registries, which decides a deploy's pull secrets. */
export function widestFirst(authorities: readonly Authority[]): Authority[] {
  const measures = [
    ({ namespaces }: Authority) => Number(namespaces === null),
    ({ registries }: Authority) => registries?.length ?? MAX_ENTRIES + 1,
    ({ clusters }: Authority) => Number(clusters === null),
    ({ role }: Authority) => ROLES.indexOf(role),
  ];
  return authorities.toSorted((a, b) => measures.reduce((order, measure) => order || measure(b) - measure(a), 0));
}
