import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { mutation, payloadOf } from './mutation.ts';
import { nodeKind } from './node.ts';
import { NodeRef, ProjectRef } from './refs.ts';

ProjectRef.implement({
  description: "A team's or a partner's own clusters, keys and history. A key never reaches outside its project.",
  interfaces: [NodeRef],
  fields: (t) => ({
    name: t.exposeString('name', { description: 'Unique in the gateway.' }),
    createdAt: t.expose('createdAt', { description: 'When it was created.', type: 'DateTime' }),
  }),
});

nodeKind('Project', { find: (id, { projects, caller }) => projects.find(caller, id) });

const ProjectConnection = connectionOf(ProjectRef);

builder.queryFields((t) => ({
  projects: t.field({
    description: "Every project for the admin token, and a key's own for a key, by name.",
    type: ProjectConnection,
    args: pageArgs(t.arg),
    resolve: (_, args, { projects, caller }) => page(args, projects.list(caller)),
  }),
  project: t.field({
    description: 'One project.',
    type: ProjectRef,
    nullable: true,
    args: { id: t.arg.id({ description: ABOUT.project }) },
    resolve: (_, { id }, { projects, caller }) => projects.find(caller, id ?? undefined),
  }),
}));

mutation('projectCreate', {
  description: 'Creates a project. Takes the admin token.',
  activity: 'project.created',
  input: (t) => ({ name: t.string({ description: ABOUT.name, required: true }) }),
  subject: ({ name }) => ({ data: { name } }),
  payload: payloadOf('projectCreate', 'project', 'The new project.', ProjectRef),
  resolve: ({ name }, audit, { projects }) => projects.create(audit, name),
});
