import type { RuleFilter } from '../db/tables/alerts.ts';
import { type AlertRule, FOR_SECONDS } from '../features/alerts/rules.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { HealthStateRef } from './health.ts';
import { DeletePayload, mutation, payloadWith } from './mutation.ts';
import { nodeKind } from './node.ts';
import { NodeRef, ProjectRef } from './refs.ts';
import { ResourceFilterInput } from './search.ts';

const RuleFilterRef = builder.objectRef<RuleFilter>('AlertRuleFilter').implement({
  description: "A rule's `ResourceFilter`. What is null does not narrow it.",
  fields: (t) => ({
    kinds: t.exposeStringList('kinds', { description: 'As they were given.' }),
    clusters: t.exposeIDList('clusters', {
      description: 'Their ids. One may have been removed since.',
      nullable: true,
    }),
    namespaces: t.exposeStringList('namespaces', { description: 'Their names.', nullable: true }),
    labelSelector: t.exposeString('labelSelector', { description: ABOUT.labelSelector, nullable: true }),
    text: t.exposeString('text', { description: 'Words that must all occur, as in a search.', nullable: true }),
    health: t.expose('health', { description: 'Any of these.', type: [HealthStateRef] }),
  }),
});

const AlertRuleRef = builder.objectRef<AlertRule>('AlertRule').implement({
  description: "A search of a project's clusters. Each object that stays in its results fires an alert.",
  interfaces: [NodeRef],
  fields: (t) => ({
    name: t.exposeString('name', { description: 'Unique in its project.' }),
    filter: t.expose('filter', { description: 'Which objects match.', type: RuleFilterRef }),
    forSeconds: t.exposeInt('forSeconds', { description: 'How long an object must have matched to fire.' }),
    createdAt: t.expose('createdAt', { description: 'When it was first set.', type: 'DateTime' }),
  }),
});

nodeKind('AlertRule', { find: (id, { alertRules, caller }) => alertRules.find(caller, id) });

const AlertRuleConnection = connectionOf(AlertRuleRef);

builder.objectField(ProjectRef, 'alertRules', (t) =>
  t.field({
    description: 'By name. Takes an unscoped ADMIN.',
    type: AlertRuleConnection,
    nullable: true,
    args: pageArgs(t.arg),
    resolve: (project, args, { alertRules, caller }) => page(args, alertRules.list(caller, project.id), 'alertRules'),
  }),
);

mutation('alertRuleSet', {
  description: 'Creates an alert rule, or replaces the one of that name. Takes an unscoped ADMIN.',
  activity: 'alertRule.set',
  input: (t) => ({
    project: t.id({ description: ABOUT.project }),
    name: t.string({ description: ABOUT.name, required: true }),
    filter: t.field({
      description: "Which of the project's objects match. Without `health`, those that are DEGRADED.",
      type: ResourceFilterInput,
      required: true,
    }),
    forSeconds: t.int({
      description: `How long an object must have matched to fire: ${FOR_SECONDS.default} by default, and 0 to ${FOR_SECONDS.max}.`,
    }),
  }),
  subject: ({ name }) => ({ data: { name } }),
  payload: payloadWith<{ alertRule: AlertRule; warnings: string[] }>('alertRuleSet', (t) => ({
    alertRule: t.expose('alertRule', { description: 'The rule.', type: AlertRuleRef }),
    warnings: t.exposeStringList('warnings', {
      description: 'Each cluster in which it cannot see all its objects now.',
    }),
  })),
  resolve: (input, audit, { alertRules, budget }) =>
    alertRules.set(audit, budget, { ...input, filter: given(input.filter) }),
});

mutation('alertRuleDelete', {
  description: 'Deletes an alert rule, whose alerts then resolve. Takes an unscoped ADMIN.',
  activity: 'alertRule.deleted',
  input: (t) => ({ alertRule: t.id({ description: "The rule's id.", required: true }) }),
  subject: () => ({}),
  payload: DeletePayload,
  resolve: async ({ alertRule }, audit, { alertRules }) => ({ deletedId: await alertRules.delete(audit, alertRule) }),
});
