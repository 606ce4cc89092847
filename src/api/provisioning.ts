import { INFRA_KINDS, type InfraKind } from '../features/infra/kinds.ts';
import type { Provisioning } from '../features/infra/provisioner.ts';
import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { ABOUT_INFRA, InfraRunRef } from './infra.ts';
import { capitalised, type InputFields, mutation, payloadWith } from './mutation.ts';
import { InfraRef } from './refs.ts';

/** A kind's input type comes from its entry, so a new kind needs nothing here. */
function specInputOf({ module, description, fields }: InfraKind) {
  return builder.inputType(`${capitalised(module)}SpecInput`, {
    description,
    fields: (t) =>
      Object.fromEntries(
        Object.entries(fields).map(([name, { type, required, about }]) => [
          name,
          t.field({ description: about, type, required }),
        ]),
      ),
  });
}

const specInputs = Object.values(INFRA_KINDS).map((kind) => ({ ...kind, type: specInputOf(kind) }));

const SpecInput = builder.inputRef<Record<string, object | null | undefined>>('InfraSpecInput').implement({
  description: 'One kind of infra, and its settings.',
  isOneOf: true,
  fields: (t) =>
    Object.fromEntries(specInputs.map(({ module, description, type }) => [module, t.field({ description, type })])),
});

function options(t: InputFields, byDefault: string) {
  return {
    credential: t.id({ description: `For the kind's cloud. ${byDefault}` }),
    runOn: t.id({
      description: 'A cluster in which OpenTofu runs as a Job, from now on. At first it runs where the operator chose.',
    }),
    requireApproval: t.boolean({ description: 'Waits for `runApprove` between the plan and the apply.' }),
    idempotencyKey: t.string({ description: ABOUT.idempotencyKey }),
  };
}

function laterOptions(t: InputFields) {
  return {
    ...options(t, 'By default the same as before.'),
    unsetRunOn: t.boolean({ description: 'Runs OpenTofu where the operator chose again, from now on.' }),
    forgetUntracked: t.boolean({ description: 'Says that its `untrackedResources` have been dealt with.' }),
  };
}

function payload(of: string) {
  return payloadWith<Provisioning>(of, (t) => ({
    infra: t.expose('infra', { description: 'What the run works on.', type: InfraRef }),
    run: t.expose('run', { description: 'Follow it with `runProgress`.', type: InfraRunRef }),
  }));
}

mutation('infraProvision', {
  description: 'Starts a run that makes a cluster or registry, which then joins the project. Takes an unscoped ADMIN.',
  activity: 'infra.provisionRequested',
  input: (t) => ({
    project: t.id({ description: ABOUT.project }),
    name: t.string({ description: 'For a cloud: lower-case letters, digits and hyphens.', required: true }),
    spec: t.field({ description: 'What to make.', type: SpecInput, required: true }),
    ...options(t, 'Every kind but TEST needs one.'),
  }),
  subject: ({ name }) => ({ data: { infra: name } }),
  payload: payload('infraProvision'),
  resolve: (input, audit, { provisioner }) => provisioner.provision(audit, input),
});

mutation('infraUpdate', {
  description:
    'Starts a run that applies infra again: a change, a retry, or a repair of drift. One that would replace or destroy ' +
    'the cluster or registry always waits for approval. Takes an unscoped ADMIN.',
  activity: 'infra.updateRequested',
  input: (t) => ({
    infra: t.id({ description: ABOUT_INFRA, required: true }),
    spec: t.field({ description: 'What it omits stays as it was last applied.', type: SpecInput }),
    ...laterOptions(t),
  }),
  subject: ({ infra }) => ({ data: { infra } }),
  payload: payload('infraUpdate'),
  resolve: (input, audit, { provisioner }) => provisioner.update(audit, input),
});

mutation('infraDestroy', {
  description: 'Starts a run that destroys infra with all that is in it. Takes an unscoped ADMIN.',
  activity: 'infra.destroyRequested',
  input: (t) => ({
    infra: t.id({ description: ABOUT_INFRA, required: true }),
    ...laterOptions(t),
  }),
  subject: ({ infra }) => ({ data: { infra } }),
  payload: payload('infraDestroy'),
  resolve: (input, audit, { provisioner }) => provisioner.destroy(audit, input),
});
