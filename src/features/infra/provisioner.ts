import { eq } from 'drizzle-orm';
import { PROVIDER_NAMES } from '../../cloud/secret.ts';
import { orConflict, type Sql } from '../../db/sql.ts';
import { infras } from '../../db/tables/infra.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import { checkName } from '../../lib/names.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { requireUnscopedAdmin } from '../access/caller.ts';
import type { Projects } from '../access/projects.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { type Credentials, requireProvider } from '../credentials/credentials.ts';
import type { NewRun, RunQueue } from '../runs/queue.ts';
import type { Run } from '../runs/run.ts';
import type { InfraDetails, InfraInput } from './infra-run.ts';
import { type Infra, type Infras, readInfra } from './infras.ts';
import { INFRA_KINDS, type InfraKindName } from './kinds.ts';
import type { Launchers } from './launchers.ts';

interface Dependencies {
  sql: Sql;
  projects: Projects;
  clusters: Clusters;
  credentials: Credentials;
  infras: Infras;
  launchers: Launchers;
  queue: RunQueue;
}

interface Options {
  requireApproval?: boolean;
  idempotencyKey?: string;
}

interface Settings extends Options {
  credential?: string;
  runOn?: string;
  unsetRunOn?: boolean;
  forgetUntracked?: boolean;
}

/** One key, the kind's, as `InfraSpecInput` has it. */
type SpecInput = Record<string, object | null | undefined>;

export interface Provisioning {
  infra: Infra;
  run: Run<InfraDetails>;
}

/** Starts infra runs, once all has been checked that can be without asking a cloud. */
export class Provisioner {
  constructor(
    private readonly deps: Dependencies,
    private readonly timeoutSeconds: number,
  ) {}

  async provision(audit: AuditedMutation, input: Settings & { project?: string; name: string; spec: SpecInput }) {
    requireUnscopedAdmin(audit.caller);
    const { id: projectId } = await this.deps.projects.require(audit, input.project);
    return this.#submit(audit, projectId, 'infraProvision', input, async () => {
      const { kind, fields } = readSpec(input.spec);
      const name = checkName('name', input.name);
      const spec = INFRA_KINDS[kind].check(name, fields);
      const { credentialId, runOn } = await this.#settings(audit, { kind, projectId, runOn: null }, input);
      const { provider } = INFRA_KINDS[kind];
      if (provider && !credentialId) throw invalid('credential', `${kind} needs one for ${PROVIDER_NAMES[provider]}`);
      const row = { id: newId('Infra'), projectId, name, kind, status: 'CREATING' as const, spec, credentialId, runOn };
      const taken = `the project already has infra "${name}": infraUpdate applies it again`;
      return { ...this.#draft(row, 'APPLY', input), write: (tx) => orConflict(tx.insert(infras).values(row), taken) };
    });
  }

  /** Starts a run that applies the infra again. Fields that the spec omits keep their values. */
  async update(audit: AuditedMutation, input: Settings & { infra: string; spec?: SpecInput }) {
    const infra = await this.#target(audit, input.infra);
    return this.#submit(audit, infra.projectId, 'infraUpdate', input, async () => {
      const spec = input.spec && readSpec(input.spec);
      if (spec && spec.kind !== infra.kind)
        throw invalid('spec', `the infra is ${infra.kind}, and its kind cannot change`);
      if (spec) INFRA_KINDS[infra.kind].check(infra.name, { ...infra.spec, ...spec.fields });
      return this.#change(audit, infra, 'APPLY', input, spec?.fields);
    });
  }

  async destroy(audit: AuditedMutation, input: Settings & { infra: string }) {
    const infra = await this.#target(audit, input.infra);
    return this.#submit(audit, infra.projectId, 'infraDestroy', input, () =>
      this.#change(audit, infra, 'DESTROY', input),
    );
  }

  async #change(
    audit: AuditedMutation,
    infra: Infra,
    operation: InfraDetails['operation'],
    input: Settings,
    spec?: InfraInput['spec'],
  ) {
    if (infra.status === 'DESTROYED') throw new Failure('CONFLICT', `infra "${infra.name}" has been destroyed`);
    const { credentialId, runOn } = await this.#settings(audit, infra, input);
    if (infra.clusterId && (await this.deps.launchers.choose(runOn)) === infra.clusterId) {
      throw invalid('runOn', 'a cluster cannot be changed or destroyed from inside: name another to run on');
    }
    const draft = this.#draft(infra, operation, input);
    const changes = { spec, credentialId, runOn: input.runOn || input.unsetRunOn ? runOn : undefined };
    const forget = (tx: Sql) => tx.update(infras).set({ untracked: [] }).where(eq(infras.id, infra.id));
    return {
      ...draft,
      credentialId,
      input: { ...draft.input, ...changes },
      write: input.forgetUntracked ? forget : undefined,
    };
  }

  async #settings(audit: AuditedMutation, infra: Pick<Infra, 'kind' | 'projectId' | 'runOn'>, input: Settings) {
    const { credentials, clusters, launchers } = this.deps;
    const { provider } = INFRA_KINDS[infra.kind];
    if (input.runOn && input.unsetRunOn) throw invalid('unsetRunOn', 'give either it or `runOn`');
    const [named] = await clusters.idsIn(audit.caller, infra.projectId, input.runOn ? [input.runOn] : []);
    const runOn = named ?? (input.unsetRunOn ? null : infra.runOn);
    await launchers.choose(runOn);
    if (input.credential === undefined) return { runOn, credentialId: undefined };
    if (!provider) throw invalid('credential', `${infra.kind} takes none`);
    const credential = await credentials.require(audit.caller, infra.projectId, input.credential);
    requireProvider(credential, provider, infra.kind);
    return { runOn, credentialId: credential.id };
  }

  #draft({ id, name }: Pick<Infra, 'id' | 'name'>, operation: InfraDetails['operation'], options: Options): InfraDraft {
    const input = { requireApproval: options.requireApproval ?? false };
    const details = { infraId: id, operation };
    return { kind: 'infra', target: id, name, timeoutSeconds: this.timeoutSeconds, input, details };
  }

  async #submit(
    audit: AuditedMutation,
    projectId: string,
    mutation: string,
    input: Options,
    draft: () => Promise<InfraDraft>,
  ) {
    const run = await this.deps.queue.submit(audit, { projectId, mutation, input }, draft);
    return { infra: await readInfra(this.deps.sql, run.details.infraId), run } satisfies Provisioning;
  }

  async #target(audit: AuditedMutation, reference: string): Promise<Infra> {
    requireUnscopedAdmin(audit.caller);
    const infra = await this.deps.infras.find(audit.caller, reference);
    if (!infra) throw new Failure('NOT_FOUND', `there is no infra "${reference}"`);
    audit.note({ projectId: infra.projectId, data: { infra: infra.name } });
    return infra;
  }
}

type InfraDraft = NewRun<InfraInput, InfraDetails>;

function readSpec(spec: SpecInput): { kind: InfraKindName; fields: Record<string, unknown> } {
  // `Object.keys` forgets the type of its keys.
  const kind = (Object.keys(INFRA_KINDS) as InfraKindName[]).find((name) => spec[INFRA_KINDS[name].module]);
  if (!kind) throw invalid('spec', 'expected one kind');
  const given = Object.entries(spec[INFRA_KINDS[kind].module] ?? {}).filter(([, value]) => value !== null);
  return { kind, fields: Object.fromEntries(given) };
}
