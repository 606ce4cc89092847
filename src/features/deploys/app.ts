import { type ParsedManifest, readManifests } from '../../kube/manifests/read-manifests.ts';
import type { NodeBudget } from '../../kube/manifests/yaml.ts';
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
  env?: Record<string, string>;
  envGroups?: string[];
}

/** An app whose input has been checked, and whose build has become an image and a command. */
export interface App extends Pick<AppInput, 'name' | 'type' | 'image' | 'port'>, Record<Part, ParsedManifest[]> {
  /** Its argument, such as `apps.0`. */
  path: string;
  launch: { command?: string[]; args?: string[] };
  env: Record<string, string>;
  envGroups: string[];
  pullSecrets: string[];
}

const TYPED_FIELDS = ['image', 'build', 'process', 'command', 'port', 'env', 'envGroups'] as const;

/** `droplet` is that of its build. */
export async function readApp(
  path: string,
  input: AppInput,
  droplet: Droplet | undefined,
  budget: NodeBudget,
): Promise<App> {
  check(path, input);
  const { name, type, image, command, port, env, envGroups } = input;
  const read = (part: Part) =>
    readManifests(input[part] ?? '', { path: `${path}.${part}`, title: `app "${name}", ${part}` }, budget);
  const parts = { pre: await read('pre'), main: await read('main'), post: await read('post') };
  if (!type && PARTS.every((part) => input[part] === undefined))
    throw invalid(path, `app "${name}" needs a type, or manifests`);
  return {
    ...{ path, name, type, port, ...parts },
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

function check(path: string, input: AppInput): void {
  const { name, type, image, build, process, port, env = {}, envGroups = [] } = input;
  const fault = (field: keyof AppInput, message: string) => invalid(`${path}.${field}`, message);
  checkLabel(`${path}.name`, name);
  const typed = TYPED_FIELDS.find((field) => input[field] !== undefined);
  if (typed && !type) throw fault('type', `app "${name}" has \`${typed}\`, so it needs a type: SERVICE or JOB`);
  if (image !== undefined && build !== undefined) throw fault('image', 'give either `image` or `build`');
  if (image !== undefined) parseImage(`${path}.image`, image);
  if (process !== undefined && build === undefined) throw fault('process', 'only a `build` has processes');
  if (port !== undefined && type === 'JOB') throw fault('port', 'a JOB has none');
  if (port !== undefined && (port < 1 || port > 65_535)) throw fault('port', 'expected 1 to 65535');
  if (Object.keys(env).some((key) => !/^[ -<>-~]+$/.test(key)))
    throw fault('env', 'a name is printable ASCII, with no "="');
  if (!envGroups.every(isDnsSubdomain))
    throw fault('envGroups', 'a name is lower-case letters, digits, and inner hyphens and dots');
}
