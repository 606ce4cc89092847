import type { Caller } from '../features/access/caller.ts';
import { type Authority, authoritiesOf, NO_AUTHORITY, ROLES } from '../features/access/caller.ts';
import { widestFirst } from '../features/access/scopes.ts';
import { can } from '../features/identity/can.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { GrantRef, ProjectRef } from './refs.ts';
import { RoleRef, ScopeRef } from './scope.ts';

/** Among grants of one role, the widest. */
function highestOf(caller: Caller): Authority {
  const role = ROLES.findLast((each) => authoritiesOf(caller).some((authority) => authority.role === each));
  return widestFirst(authoritiesOf(caller)).find((authority) => authority.role === role) ?? NO_AUTHORITY;
}

const Viewer = builder.objectRef<Caller>('Viewer').implement({
  description: 'Whoever holds the token of this request.',
  fields: (t) => ({
    id: t.exposeID('id', { description: "Its id as an `Actor`: a key's id, a person's, or `admin`." }),
    name: t.exposeString('name', { description: "The key's or the person's name, or `admin` for the admin token." }),
    role: t.field({
      description: "What it may do. For a person, their highest grant's role, or else VIEWER.",
      type: RoleRef,
      resolve: (caller) => highestOf(caller).role,
    }),
    scope: t.field({
      description: 'Where it has that role. Without a grant, the lists are empty.',
      type: ScopeRef,
      resolve: (caller) => highestOf(caller),
    }),
    expiresAt: t.expose('expiresAt', {
      description: 'When the token stops working.',
      type: 'DateTime',
      nullable: true,
    }),
    groups: t.stringList({
      description: "A person's groups, as their token lists them.",
      resolve: ({ person }) => person?.groups ?? [],
    }),
    grants: t.field({
      description: "A person's grants, oldest first. A key has none.",
      type: [GrantRef],
      resolve: (caller, _, { grants }) => grants.heldBy(caller),
    }),
    project: t.field({
      description: 'Its project. Null for the admin token, and for a person with grants in none or in several.',
      type: ProjectRef,
      nullable: true,
      resolve(caller, _, { projects }) {
        const [only, ...others] = new Set(authoritiesOf(caller).map(({ projectId }) => projectId));
        return only && others.length === 0 ? projects.find(caller, only) : null;
      },
    }),
    can: t.boolean({
      description:
        "False exactly if the role, the scope, a key's `mutations` or the cluster's RBAC would refuse the mutation. For hiding a button.",
      nullable: true,
      args: {
        mutation: t.arg.string({ description: 'Its name, such as `workloadRestart`.', required: true }),
        project: t.arg.id({ description: "A project's id or name. By default any." }),
        cluster: t.arg.id({ description: `${ABOUT.cluster} By default any, and then no cluster's RBAC is asked.` }),
        namespace: t.arg.string({
          description:
            'The namespace that it works in, creates or deletes. By default any of the scope, and all for RBAC.',
        }),
        kind: t.arg.string({ description: 'For a mutation that takes or deploys a kind. By default Deployment.' }),
      },
      resolve: (caller, args, { projects, clusters }) => can({ projects, clusters }, caller, given(args)),
    }),
  }),
});

builder.queryField('viewer', (t) =>
  t.field({
    description: 'Who you are, and what you may reach.',
    type: Viewer,
    extensions: { readsIdentity: true },
    resolve: (_, __, { caller }) => caller,
  }),
);
