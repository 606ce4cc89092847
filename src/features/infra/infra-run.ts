import { eq } from 'drizzle-orm';
import { infraTags } from '../../cloud/cloud.ts';
import type { TofuAccess } from '../../cloud/tokens.ts';
import type { Sql } from '../../db/sql.ts';
import { infras } from '../../db/tables/infra.ts';
import { digest } from '../../lib/digest.ts';
import { Failure, reasonOf } from '../../lib/errors.ts';
import { cliConfig, moduleFiles } from '../../tofu/files.ts';
import type { RunnerTask } from '../../tofu/protocol.ts';
import { addressesIn, readState } from '../../tofu/state.ts';
import type { CredentialSecrets } from '../credentials/credential-secrets.ts';
import { linesOf, type Run, type RunContext, type RunKind, type RunLine } from '../runs/run.ts';
import { deleteBuiltRepositories } from './built-repositories.ts';
import type { InfraRegistration } from './infra-registration.ts';
import { type Infra, readInfra, type Spec } from './infras.ts';
import { INFRA_KINDS } from './kinds.ts';
import type { Launcher } from './launcher.ts';
import type { Launchers } from './launchers.ts';
import { STOP_SECONDS } from './runner-job.ts';
import { resourcesLostByApply, resourcesMissedByDestroy, runnerFailure } from './runner-outcome.ts';
import type { Runner, Runners } from './runners.ts';
import { addUntracked, remindOfUntracked, untrackedBy } from './untracked.ts';
import { waitForRunner } from './wait-for-runner.ts';

export interface InfraInput {
  /** The fields that change. The rest are read when the run starts, since a run before it may change them. */
  spec?: Record<string, unknown>;
  credentialId?: string;
  /** Null to go back to where the operator chose. */
  runOn?: string | null;
  requireApproval: boolean;
}

export interface Plan {
  digest: string;
  add: number;
  change: number;
  destroy: number;
  text: string;
}

export interface InfraDetails {
  infraId: string;
  operation: 'APPLY' | 'DESTROY';
  plan?: Plan;
}

/** Fixed when the run starts, so that the apply is of what was planned. */
interface State {
  spec: Spec;
  credentialId: string | null;
  runOn: string | null;
  needsApproval?: boolean;
}

type InfraContext = RunContext<InfraInput, State, InfraDetails>;

interface Dependencies {
  sql: Sql;
  runners: Runners;
  launchers: Launchers;
  secrets: CredentialSecrets;
  registration: InfraRegistration;
}

const CONNECT_TIMEOUT_MS = 60_000;
const SECRET_NAME = /KEY|TOKEN|CREDENTIALS/;

/** Plans, waits for approval if it must, applies that very plan, and lets what was made join the project. */
export class InfraRuns implements RunKind<InfraInput, State, InfraDetails> {
  constructor(
    private readonly deps: Dependencies,
    private readonly providerMirror: string | undefined,
  ) {}

  async perform(context: InfraContext) {
    const { sql, runners } = this.deps;
    const { infraId, operation } = context.run.details;
    const infra = await readInfra(sql, infraId);
    if (infra.status === 'DESTROYED') throw new Failure('CONFLICT', 'an earlier run has destroyed the infra');
    const isEmpty = async () => addressesIn(readState(await runners.stateOf(sql, infraId))).length === 0;
    // Infra whose credential never worked must not need it to be destroyed.
    if (operation === 'DESTROY' && !context.state && !context.input.requireApproval && (await isEmpty())) {
      const text = infra.untracked.length > 0 ? 'The state has nothing to destroy' : 'Nothing is left to destroy';
      return this.#succeed(context, linesOf('plan', text));
    }
    const state = context.state ?? (await this.#prepare(context, infra));
    const planner = await this.#phase(context, infra, state, { phase: 'plan' });
    const plan = planner.result?.plan;
    if (!plan) throw new Failure('UNAVAILABLE', 'the runner handed in no plan');
    const needsApproval = state.needsApproval ?? (await this.#review(context, infra, state, planner));
    if (needsApproval && !context.run.approvedAt) return 'AWAITING_APPROVAL' as const;
    await this.#phase(context, infra, state, { phase: 'apply', plan: plan.file, lockFile: plan.lockFile });
    return this.#succeed(context, []);
  }

  async began(tx: Sql, { details }: Run<InfraDetails>): Promise<void> {
    const infra = await readInfra(tx, details.infraId);
    if (infra.status === 'DESTROYED') return;
    const status = details.operation === 'DESTROY' ? 'DESTROYING' : infra.outputs ? 'UPDATING' : 'CREATING';
    await tx.update(infras).set({ status }).where(eq(infras.id, infra.id));
  }

  /** A run that ended before its apply began has changed nothing, so infra that was READY is so again. */
  async ended(tx: Sql, run: Run<InfraDetails>): Promise<void> {
    const { runners } = this.deps;
    const infra = await readInfra(tx, run.details.infraId);
    const applier = await runners.find(run.id, 'apply', tx);
    await runners.forget(tx, run.id);
    if (infra.status === 'DESTROYED') return;
    const state = readState(await runners.stateOf(tx, infra.id));
    await remindOfUntracked(tx, run, infra.untracked, state);
    const left = applier && untrackedBy(applier, state);
    if (left) await addUntracked(tx, infra.id, [...left.begun, ...left.unreported]);
    const isGone = run.details.operation === 'DESTROY' && run.status === 'SUCCEEDED';
    const change = isGone
      ? ({ status: 'DESTROYED', credentialId: null, state: null } as const)
      : ({ status: infra.whole ? 'READY' : 'FAILED' } as const);
    await tx.update(infras).set(change).where(eq(infras.id, infra.id));
  }

  planDigest({ details }: Run<InfraDetails>): string | undefined {
    return details.plan?.digest;
  }

  async #succeed(context: InfraContext, lines: RunLine[]) {
    const { run, save } = context;
    const [{ registration }, { infraId, operation }] = [this.deps, run.details];
    await deleteBuiltRepositories(this.deps, context);
    await save({ lines }, (tx) =>
      operation === 'APPLY' ? registration.join(tx, infraId) : registration.leave(tx, infraId),
    );
    await registration.settled();
    return 'SUCCEEDED' as const;
  }

  async #prepare({ input, save }: InfraContext, infra: Infra): Promise<State> {
    const state = {
      spec: input.spec ? INFRA_KINDS[infra.kind].check(infra.name, { ...infra.spec, ...input.spec }) : infra.spec,
      credentialId: input.credentialId ?? infra.credentialId,
      runOn: await this.deps.launchers.choose(input.runOn === undefined ? infra.runOn : input.runOn),
    };
    await save({ state });
    return state;
  }

  /** Shows the plan, and says whether it must be approved. */
  async #review(context: InfraContext, infra: Infra, state: State, { progress, result }: Runner): Promise<boolean> {
    const { sql, runners } = this.deps;
    const { add = 0, change = 0, remove: destroy = 0 } = progress.summary ?? {};
    const plan = { digest: digest(result?.plan?.file ?? ''), add, change, destroy, text: result?.plan?.text ?? '' };
    const [atRiskIn, danger] =
      context.run.details.operation === 'APPLY'
        ? [resourcesLostByApply, 'would replace or destroy']
        : [resourcesMissedByDestroy, 'cannot find, and would forget rather than destroy,'];
    const atRisk = atRiskIn(
      progress,
      readState(await runners.stateOf(sql, infra.id)),
      INFRA_KINDS[infra.kind].protectedTypes,
    );
    const needsApproval = context.input.requireApproval || atRisk.length > 0;
    const reason = atRisk.length > 0 ? `, because the plan ${danger} ${atRisk.join(', ')}` : '';
    const lines = needsApproval ? linesOf('approval', `Waiting for runApprove${reason}`) : [];
    await context.save({ state: { ...state, needsApproval }, details: { plan }, lines });
    return needsApproval;
  }

  /** Starts a runner, or rejoins the one that an earlier worker started. It throws unless the runner succeeds. */
  async #phase(context: InfraContext, infra: Infra, state: State, work: Work): Promise<Runner> {
    const { sql, runners, launchers } = this.deps;
    const { run, signal } = context;
    const known = await runners.find(run.id, work.phase);
    if (known?.result?.ok && work.phase === 'plan' && context.run.details.plan) return known;
    if (!known) signal.throwIfAborted();
    const launcher = await (known ? launchers.rejoin(state.runOn) : launchers.at(state.runOn));
    const access = known?.process ? undefined : await this.#access(state, run);
    if (!known) {
      const lines = linesOf(work.phase, `Starting OpenTofu ${launcher.where}`);
      await context.save({ lines }, async (tx) => {
        await runners.create(tx, run.id, infra.id, this.#task(run, infra, state, work, access));
        const applying = {
          spec: state.spec,
          credentialId: state.credentialId,
          runOn: context.input.runOn,
          whole: false,
        };
        if (work.phase === 'apply') await tx.update(infras).set(applying).where(eq(infras.id, infra.id));
      });
    }
    const started = known ?? (await runners.find(run.id, work.phase));
    if (!started) throw new Error('a runner that was just stored is gone');
    const refusal = await this.#start(launcher, started, access, signal);
    const { runner, loss } = refusal
      ? { runner: await runners.revoke(started, undefined), loss: [refusal] }
      : await waitForRunner(context, runners, launcher, started);
    await launcher.clear(runner).catch((error) => {
      return context.save({ lines: linesOf(work.phase, `Could not clear the runner away: ${reasonOf(error)}`) });
    });
    if (runner.result?.ok) return runner;
    throw runnerFailure(runner, loss, readState(await runners.stateOf(sql, infra.id)), signal.reason);
  }

  /** Starts the runner. Returns the problem if one that has not begun cannot be started. */
  async #start(launcher: Launcher, runner: Runner, access: TofuAccess | undefined, signal: AbortSignal) {
    if (!runner.tokenHash || (signal.aborted && !runner.process)) return undefined;
    try {
      await launcher.start(runner, {
        ...access?.env,
        FAIRLEAD_TOKEN: runner.token,
        FAIRLEAD_REACH_MS: `${CONNECT_TIMEOUT_MS}`,
      });
      return undefined;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return runner.process ? undefined : { code: error.code, message: `the runner cannot start: ${error.message}` };
    }
  }

  /** The credential's current secret, which must last for as long as the run may. */
  async #access({ credentialId }: State, { timeoutSeconds }: Run): Promise<TofuAccess | undefined> {
    const { secrets } = this.deps;
    return credentialId ? secrets.cloud.forTofu(await secrets.current(credentialId, timeoutSeconds * 1000)) : undefined;
  }

  #task(run: Run<InfraDetails>, infra: Infra, { spec }: State, work: Work, access?: TofuAccess): RunnerTask {
    const name = `${infra.name}-${infra.id.slice(-6)}`;
    const [tags, { module, variant }] = [infraTags(infra), INFRA_KINDS[infra.kind]];
    // A plan carries its own variables, and OpenTofu refuses to apply it with others.
    const variables = work.phase === 'plan' ? { ...spec, ...access?.variables, name, tags } : {};
    return {
      phase: work.phase,
      destroy: run.details.operation === 'DESTROY',
      files: {
        ...moduleFiles(module, variables, variant?.(spec)),
        ...(work.lockFile && { '.terraform.lock.hcl': work.lockFile }),
      },
      plan: work.plan,
      config: cliConfig(this.providerMirror),
      secretNames: Object.keys(access?.env ?? {}).filter((key) => SECRET_NAME.test(key) && !key.endsWith('_FILE')),
      patienceMs: (run.timeoutSeconds + STOP_SECONDS) * 1000,
    };
  }
}

interface Work {
  phase: RunnerTask['phase'];
  plan?: string;
  lockFile?: string;
}
