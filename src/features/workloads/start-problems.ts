import type { V1Container } from '@kubernetes/client-node';
import type { Wire } from '../../kube/objects.ts';
import type { Problem } from '../../lib/problem.ts';
import type { Event } from '../resources/relations.ts';
import { newest, quote, transient } from './diagnosis.ts';

export type ContainerSpec = Wire<V1Container>;

const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'ErrImageNeverPull', 'InvalidImageName'];
const START_FAILURES = ['CreateContainerError', 'RunContainerError', 'StartError', 'ContainerCannotRun'];

const PULL_HINTS: [cause: RegExp, hint: string][] = [
  [/InvalidImageName/, 'Write the image as registry/repository:tag, with the repository in lower case.'],
  [/ErrImageNeverPull/, 'Load the image onto the node, or change imagePullPolicy from Never.'],
  [/no match for platform|no matching manifest/, "Build the image for the node's processor."],
  [/too ?many ?requests|QPS exceeded/i, 'Pulls are being throttled. Log in to the registry, or use a mirror.'],
  [
    /unauthorized|denied|forbidden|authoriz|no basic auth/i,
    "Check the repository's name, and that the pod has a pull secret for this registry in imagePullSecrets.",
  ],
  [/not found|manifest unknown/, "Check the image's name and tag, and that it has been pushed."],
];

const START_CAUSES: [words: RegExp, cause: string][] = [
  [/executable file not found/, 'its program is not in the PATH of the image'],
  [/error mounting|mount .*not a directory/, 'a volume cannot be mounted at its path'],
  [/chdir to cwd/, 'its working directory cannot be entered'],
  [/no such file or directory/, 'its program does not exist in the image'],
  [/permission denied|is a directory/, 'its program is not executable'],
  [/exec format error/, 'its program is for another processor, or is a script without #!'],
  [/no command specified/, 'neither it nor its image names a program'],
  [/unable to find (user|group)|no users found/, 'its user does not exist in the image'],
  [/nul(l)? byte/, 'an environment variable holds a NUL byte'],
];

/** Why a container has not got as far as running, given the reason and message of its state. */
export function startProblem(
  container: ContainerSpec,
  { reason = '', message = '' }: { reason?: string; message?: string },
  events: Event[],
): Problem | undefined {
  if (PULL_FAILURES.includes(reason)) return pullProblem(container, reason, message, events);
  const cannotStart = (cause: string, hint: string) => ({
    code: 'CANNOT_START',
    message: `container "${container.name}" cannot start: ${cause}`,
    hint,
  });
  if (reason === 'CreateContainerConfigError') {
    const cause = quote(message.replace(/ \(pod: .*/s, ''));
    const hint = "Check the container's securityContext and environment.";
    return missingConfig(`container "${container.name}"`, message) ?? cannotStart(cause, hint);
  }
  if (reason === 'PostStartHookError') return cannotStart('its postStart hook failed', "See the pod's events.");
  if (!START_FAILURES.includes(reason)) return undefined;
  const cause = startCause(message);
  return cause
    ? cannotStart(cause, 'Check its command against the image. A command is a list of words, and no shell reads it.')
    : cannotStart('the container runtime refused it', "See the pod's events.");
}

/** The runtime's error in our words, since its own may quote the command line or a variable's value. */
export function startCause(message: string): string | undefined {
  return START_CAUSES.find(([words]) => words.test(message))?.[1];
}

/** The kubelet's complaint as a problem of `user`, if it is about a ConfigMap, a Secret or a key that is not there. */
export function missingConfig(user: string, complaint: string): Problem | undefined {
  const [, kind, name] = /\b(configmap|secret) "([^"]+)" not found/.exec(complaint) ?? [];
  const [, key, keyKind, holder] = /couldn't find key (\S+) in (ConfigMap|Secret) \S+\/(\S+)/.exec(complaint) ?? [];
  const [, itemKind, item] = /references non-existent (config|secret) key: (\S+)/.exec(complaint) ?? [];
  const titled = (word: string) => (word === 'secret' ? 'Secret' : 'ConfigMap');
  const missing =
    (kind && `${titled(kind)} "${name}"`) ??
    (key && `key "${key}" of ${keyKind} "${holder}"`) ??
    (itemKind && `key "${item}" of its ${titled(itemKind)}`);
  if (!missing) return undefined;
  return {
    code: 'MISSING_CONFIG',
    message: `${user} needs ${missing}, which does not exist`,
    hint: "Create it in the pod's namespace, or mark the reference as optional. The pod then starts by itself.",
  };
}

function pullProblem({ name, image }: ContainerSpec, reason: string, message: string, events: Event[]): Problem {
  // While it backs off, an older kubelet leaves the cause to the Event.
  const attempts = events.filter((event) => event.message?.startsWith(`Failed to pull image "${image}"`));
  const full = message.replace(/^Back-off pulling image "[^"]*"(: )?/, '') || newest(attempts, 'Failed')?.message;
  const cause = quote(full)
    .replace(/^ErrImagePull: /, '')
    .replace(/failed to (pull|pull and unpack|resolve) (image|reference) "[^"]*": /gi, '')
    .replace(`${image}: `, '');
  const hint = PULL_HINTS.find(([words]) => words.test(`${reason} ${cause}`))?.[1];
  const problem = {
    code: 'IMAGE_PULL',
    message: `container "${name}" cannot pull ${image}${cause && `: ${cause}`}`,
    hint: hint ?? "Check the image's name, and that the node can reach and trusts the registry.",
  };
  return transient(problem, cause.includes('QPS exceeded'));
}
