import { Failure, invalid } from '../../lib/errors.ts';
import type { Process } from '../../oci/buildpacks.ts';
import type { Caller } from '../access/caller.ts';
import { holderOf } from '../access/caller.ts';
import type { Run } from '../runs/run.ts';
import type { Runs } from '../runs/runs.ts';

/** What a build produced, and how to run it. */
export interface Droplet {
  /** By digest. */
  image: string;
  stack?: string;
  /** Secrets of the build's own cluster and namespace. */
  pullSecrets: string[];
  /** Absent if the image could not be read, or has no buildpack metadata. */
  processes?: Process[];
  /** Absent if the image could not be read. */
  ports?: number[];
}

/** What every viewer of the namespace is shown of a build, so it holds no secret. */
export interface BuildDetails {
  registryId: string;
  droplet?: Droplet;
}

export type Built = Required<BuildDetails> & Pick<Run, 'clusterId' | 'namespace'>;

/** The droplet of a build that the caller may deploy in this project, and where it was built. */
export async function findDroplet(runs: Runs, caller: Caller, projectId: string, buildId: string): Promise<Built> {
  const run = await runs.find(caller, buildId);
  if (run?.projectId !== projectId) throw new Failure('NOT_FOUND', `there is no build "${buildId}" in the project`);
  if (!isBuild(run)) throw new Failure('INVALID_INPUT', `run ${run.id} is not a build: its kind is ${run.kind}`);
  const { registryId, droplet } = run.details;
  if (run.status !== 'SUCCEEDED' || !droplet) {
    throw new Failure('CONFLICT', `build ${run.id} is ${run.status}, and only one that has SUCCEEDED has an image`);
  }
  if (caller.registries && !caller.registries.includes(registryId)) {
    throw new Failure(
      'FORBIDDEN',
      `the image of build ${run.id} is in a registry outside the ${holderOf(caller)}'s scope`,
    );
  }
  return { droplet, registryId, clusterId: run.clusterId, namespace: run.namespace };
}

function isBuild(run: Run): run is Run<BuildDetails> {
  return run.kind === 'build';
}

/**
 * A container's `command` and `args`. Only the launcher sets up the buildpacks' environment, PATH included, so even
 * a command of the user's own goes through it. Neither is set where the image's entrypoint is right as it is.
 * `path` is the argument that holds `process` and `command`, such as `apps.0`.
 */
export function launchOf(
  path: string,
  { processes }: Pick<Droplet, 'processes'>,
  { process, command }: { process?: string; command?: string[] },
): { command?: string[]; args?: string[] } {
  if (command?.length) {
    if (process !== undefined) throw invalid(`${path}.process`, 'give either `process` or `command`');
    // After `--` the launcher runs the words as they are, and not as a line of shell.
    return { command: ['/cnb/lifecycle/launcher'], args: ['--', ...command] };
  }
  if (process === undefined && (!processes || processes.some((each) => each.isDefault))) return {};
  const types = processes?.map((each) => each.type);
  const type = process ?? (types?.length === 1 ? types[0] : 'web');
  if (type && (types?.includes(type) ?? PROCESS_TYPE.test(type))) return { command: [`/cnb/process/${type}`] };
  const fault = process === undefined ? 'no default process' : `no process "${process}"`;
  const remedy = types?.length ? `name one of ${types.join(', ')}` : 'give a `command`';
  throw invalid(`${path}.process`, `the build has ${fault}: ${remedy}`);
}

/** As the buildpack specification has it. */
const PROCESS_TYPE = /^[\w.-]+$/;
