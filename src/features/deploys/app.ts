import { type ParsedManifest, readManifests } from '../../kube/manifests/read-manifests.ts';
import type { NodeBudget } from '../../kube/manifests/yaml.ts';
import { NANOS_PER_UNIT, parseQuantity } from '../../kube/quantity.ts';
import { invalid } from '../../lib/errors.ts';
import { isDnsLabel, isDnsSubdomain } from '../../lib/names.ts';
import { parseImage } from '../../oci/address.ts';
import { type Droplet, launchOf } from '../builds/droplet.ts';
import type { AppType } from './deploy.ts';

export const PARTS = ['pre', 'main', 'post'] as const;
export type Part = (typeof PARTS)[number];

export interface AppInput extends Partial<Record<Part, string>> {
  name: string;
  type?: AppType;
  image?: string;
  build?: string;
  process?: string;
  command?: string[];
  port?: number;
  replicas?: number;
  cpu?: string;
  memory?: string;
  readinessPath?: string;
  host?: string;
  env?: Record<string, string>;
  envGroups?: string[];
}

/** An app whose input has been checked, and whose build has become an image and a command. */
export interface App
  extends Pick<AppInput, 'name' | 'type' | 'image' | 'cpu' | 'memory' | ServiceField>,
    Record<Part, ParsedManifest[]> {
  /** Its argument, such as `apps.0`. */
  path: string;
  launch: { command?: string[]; args?: string[] };
  env: Record<string, string>;
  envGroups: string[];
  pullSecrets: string[];
}

const SERVICE_FIELDS = ['port', 'replicas', 'readinessPath', 'host'] as const;
type ServiceField = (typeof SERVICE_FIELDS)[number];
const TYPED_FIELDS = [
  'image',
  'build',
  'process',
  'command',
  'env',
  'envGroups',
  'cpu',
  'memory',
  ...SERVICE_FIELDS,
] as const;
const MIN_CPU = NANOS_PER_UNIT / 1000n;
/** No container starts with less, and `512m`, a common slip for `512Mi`, is half a byte. */
const MIN_MEMORY = NANOS_PER_UNIT * 2n ** 20n;

/** `droplet` is that of its build. */
export async function readApp(
  path: string,
  input: AppInput,
  droplet: Droplet | undefined,
  budget: NodeBudget,
): Promise<App> {
  check(path, input);
  const { name, type, image, command, port, replicas, cpu, memory, readinessPath, host, env, envGroups } = input;
  const read = (part: Part) =>
    readManifests(input[part] ?? '', { path: `${path}.${part}`, title: `app "${name}", ${part}` }, budget);
  const parts = { pre: await read('pre'), main: await read('main'), post: await read('post') };
  if (!type && PARTS.every((part) => input[part] === undefined))
    throw invalid(path, `app "${name}" needs a type, or manifests`);
  return {
    path,
    name,
    type,
    port,
    replicas,
    readinessPath,
    host,
    cpu: cpu?.trim(),
    memory: memory?.trim(),
    ...parts,
    image: droplet?.image ?? image,
    launch: droplet ? launchOf(path, droplet, input) : command?.length ? { command } : {},
    // What buildpacks make listens on $PORT.
    env: { ...(droplet && port !== undefined && { PORT: String(port) }), ...env },
    envGroups: [...new Set(envGroups)],
    pullSecrets: droplet?.pullSecrets ?? [],
  };
}

export function checkLabel(path: string, name: string): void {
  if (!isDnsLabel(name)) throw invalid(path, 'expected 1 to 63 lower-case letters, digits and inner hyphens');
}

export function checkHost(path: string, host: string): void {
  if (!isDnsSubdomain(host.replace(/^\*\./, '')))
    throw invalid(path, 'expected a name in lower case such as shop.example.com, with no scheme, port or path');
}

function check(path: string, input: AppInput): void {
  const {
    name,
    type,
    image,
    build,
    process,
    port,
    replicas,
    cpu,
    memory,
    readinessPath,
    host,
    env = {},
    envGroups = [],
  } = input;
  const fault = (field: keyof AppInput, message: string) => invalid(`${path}.${field}`, message);
  checkLabel(`${path}.name`, name);
  const typed = TYPED_FIELDS.find((field) => input[field] !== undefined);
  if (typed && !type) throw fault('type', `app "${name}" has \`${typed}\`, so it needs a type: SERVICE or JOB`);
  if (image !== undefined && build !== undefined) throw fault('image', 'give either `image` or `build`');
  if (image !== undefined) parseImage(`${path}.image`, image);
  if (process !== undefined && build === undefined) throw fault('process', 'only a `build` has processes');
  const ofService = SERVICE_FIELDS.find((field) => input[field] !== undefined);
  if (ofService && type === 'JOB') throw fault(ofService, 'a JOB has none');
  if (port !== undefined && (port < 1 || port > 65_535)) throw fault('port', 'expected 1 to 65535');
  if (replicas !== undefined && replicas < 0) throw fault('replicas', 'it cannot be negative');
  if (cpu !== undefined && (parseQuantity(cpu) ?? 0n) < MIN_CPU)
    throw fault('cpu', 'expected cores such as 0.5, or thousandths of one such as 500m');
  if (memory !== undefined && (parseQuantity(memory) ?? 0n) < MIN_MEMORY)
    throw fault('memory', 'expected at least 1Mi, with a unit as in 512Mi or 2Gi');
  if (port === undefined && (readinessPath ?? host) !== undefined)
    throw fault('port', `app "${name}" has \`${host === undefined ? 'readinessPath' : 'host'}\`, so it needs a port`);
  if (readinessPath !== undefined && !/^\/[!-~]*$/.test(readinessPath))
    throw fault('readinessPath', 'expected a path such as /healthz, in ASCII with no spaces');
  if (host !== undefined) checkHost(`${path}.host`, host);
  if (Object.keys(env).some((key) => !/^[ -<>-~]+$/.test(key)))
    throw fault('env', 'a name is printable ASCII, with no "="');
  if (!envGroups.every(isDnsSubdomain))
    throw fault('envGroups', 'a name is lower-case letters, digits, and inner hyphens and dots');
}
