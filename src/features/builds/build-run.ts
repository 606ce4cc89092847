import { isDatabaseOutage } from '../../db/outage.ts';
import { retryClusterOutages } from '../../kube/client/outages.ts';
import { Failure, failedWith } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import { backoff, retry } from '../../lib/retry.ts';
import { processesOf } from '../../oci/buildpacks.ts';
import { backgroundContext } from '../access/audited-mutation.ts';
import { type Caller, SYSTEM } from '../access/caller.ts';
import type { Clusters } from '../clusters/clusters.ts';
import type { LogTopics } from '../logs/log-topics.ts';
import type { PullSecrets } from '../pull-secrets/pull-secrets.ts';
import type { Logins } from '../registries/logins.ts';
import type { Registries, Registry } from '../registries/registries.ts';
import type { RegistryBrowser } from '../registries/registry-browser.ts';
import type { OutputState } from '../runs/pod-output.ts';
import { linesOf, type RunContext, RunFailure, type RunKind } from '../runs/run.ts';
import type { Runs } from '../runs/runs.ts';
import { type BuildSpec, repositoryOf, sourceSecretsOf } from './build-spec.ts';
import { BuildTarget } from './build-target.ts';
import type { BuildDetails, Droplet } from './droplet.ts';
import { followImage } from './follow-image.ts';
import { imageName } from './kpack.ts';
import { preflight } from './preflight.ts';
import { ownSecrets } from './secret-binding.ts';

export interface BuildInput {
  /** The permissions of whoever started it. */
  caller: Caller;
  clusterId: string;
  /** The spec. Stored runs have it under this key. */
  order: BuildSpec;
}

/** A build's saved state, which it has from the moment that its Image exists. */
interface State extends OutputState {
  pullSecrets: string[];
  /** Saved before the Image is removed, so that a worker who finds none does not take it for deleted. */
  failure?: { message: string; problems: Problem[] };
}

type BuildContext = RunContext<BuildInput, State, BuildDetails>;

interface Dependencies {
  clusters: Clusters;
  registries: Registries;
  logins: Logins;
  registryBrowser: RegistryBrowser;
  pullSecrets: PullSecrets;
  logTopics: LogTopics;
  runs: Runs;
}

const READ_ATTEMPTS = 3;

/** Creates a kpack Image, waits for its result, reads what was pushed, and deletes what it has made. */
export class BuildRuns implements RunKind<BuildInput, State, BuildDetails> {
  constructor(
    private readonly deps: Dependencies,
    private readonly gracePeriodMs: number,
  ) {}

  async perform(context: BuildContext) {
    const { caller, clusterId, order: spec } = context.input;
    const target = new BuildTarget(await this.deps.clusters.clientFor(caller, clusterId), spec);
    try {
      if (!context.run.details.droplet) await this.#build(context, target);
    } catch (error) {
      if (context.handover.aborted || isDatabaseOutage(error)) throw error;
      const failure = error instanceof RunFailure && { message: error.message, problems: error.problems };
      if (failure && context.state) await context.save({ state: { ...context.state, failure } });
      await this.#clear(context, target);
      throw error;
    }
    await this.#clear(context, target);
    return 'SUCCEEDED' as const;
  }

  async #build(context: BuildContext, target: BuildTarget): Promise<void> {
    const { state, signal } = context;
    if (state?.failure) throw new RunFailure(state.failure.message, state.failure.problems);
    const { pullSecrets } = state ?? (await retryClusterOutages(signal, () => this.#submit(context, target)));
    const { image, digest, stack } = await followImage(context, target, this.deps.logTopics, this.gracePeriodMs);
    const droplet = { image, stack, pullSecrets, ...(await this.#inspect(context, digest)) };
    await context.save({ details: { droplet }, lines: linesOf('droplet', `Built ${image}`) });
  }

  /** Creates the Image. The preflight is repeated first, since the run may have been queued for a long time. */
  async #submit(context: BuildContext, target: BuildTarget): Promise<State> {
    const { run, input, signal, save } = context;
    const spec = input.order;
    const registry = await this.#registry(context);
    const serviceBindings = await preflight(target.client, spec, registry);
    const repository = repositoryOf(registry, spec);
    const login = await this.deps.logins.push(registry, repository);
    const ensured = await this.deps.pullSecrets.ensure(backgroundContext(input.caller), target.client, spec.namespace, [
      registry,
    ]);
    const pulling = ensured.map(({ name }) => name);
    const pushing = login ? [await target.createPushSecret(run.id, registry, login)] : [];

    // The builder's own image is often in the same registry, so the pod gets its pull secret too.
    const binding = { build: run.id, secrets: [...pushing, ...sourceSecretsOf(spec)], imagePullSecrets: pulling };
    const account = await target.bindSecrets(binding, signal, this.#isStillBuilding(context));
    const tag = `${registry.host}/${repository}:${run.id}`;
    // A worker that has lost the run stops at this save, and so makes no Image for a build that is over.
    await save({ lines: linesOf('start', `Building ${tag} with ClusterBuilder "${spec.builder}"`) });
    await target.createImage({ build: run.id, tag, serviceBindings, timeoutSeconds: run.timeoutSeconds });
    const state = { pullSecrets: [...new Set([...pulling, ...ownSecrets(account, 'imagePullSecrets')])] };
    const lines = linesOf('start', `Waiting for kpack to start the pod of Image "${imageName(spec.app, run.id)}"`);
    await save({ state, lines });
    return state;
  }

  /** Makes the test of whether another build is still running. The first time that one is, the log says so. */
  #isStillBuilding({ input, save }: BuildContext) {
    let told: string | undefined;
    return async (build: string) => {
      if ((await this.deps.runs.find(SYSTEM, build))?.status !== 'RUNNING') return false;
      const text = `Waiting for service account "${input.order.serviceAccount}", until build ${build} has its pod`;
      if (told !== build) await save({ lines: linesOf('start', text) });
      told = build;
      return true;
    };
  }

  /** Reads the image's processes and ports. A failure here does not fail the build, since the image itself is sound. */
  async #inspect(context: BuildContext, digest: string): Promise<Pick<Droplet, 'processes' | 'ports'>> {
    const { signal } = context;
    const read = async () => {
      const registry = await this.#registry(context);
      return this.deps.registryBrowser.image(registry, repositoryOf(registry, context.input.order), digest);
    };
    const when = (error: unknown) => failedWith(error, 'UNAVAILABLE') && !signal.aborted;
    try {
      const { labels, ports } = await retry(read, {
        when,
        signal,
        maxAttempts: READ_ATTEMPTS,
        pauseMs: (n) => backoff(n + 1),
      });
      return { processes: processesOf(labels), ports };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      await context.save({ lines: linesOf('droplet', `Its processes and ports are unknown: ${error.message}`) });
      return {};
    }
  }

  /** Deletes what this build and ended ones have left. An unknown build may be another gateway's, and stays. */
  async #clear({ run, handover, save }: BuildContext, target: BuildTarget): Promise<void> {
    const isOver = async (build: string) =>
      build === run.id || !!(await this.deps.runs.find(SYSTEM, build))?.finishedAt;
    try {
      await retryClusterOutages(handover, () => target.clear(isOver));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const text = `Its Image and push login may be left until the namespace's next build: ${error.message}`;
      await save({ lines: linesOf('cleanup', text) });
    }
  }

  #registry({ input, run }: BuildContext): Promise<Registry> {
    return this.deps.registries.require(input.caller, run.projectId, run.details.registryId);
  }
}
