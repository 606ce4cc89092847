import { invalid } from '../../lib/errors.ts';
import { checkNamespace, isDnsLabel, isDnsSubdomain, isPrintable } from '../../lib/names.ts';
import { parseImage, type RegistryAddress } from '../../oci/address.ts';
import { gitRemoteOf } from './git-remote.ts';

export const DEFAULT_ACCOUNT = 'kpack-service-account';

type Nullable<T> = { [Key in keyof T]: undefined extends T[Key] ? T[Key] | null : T[Key] };

export interface ImageSource {
  reference: string;
  pullSecrets?: string[];
}

export interface GitSource {
  url: string;
  revision: string;
  subPath?: string;
  secret?: string;
}

export interface BuildSpecInput {
  namespace: string;
  app: string;
  source: { image?: Nullable<ImageSource> | null; git?: Nullable<GitSource> | null };
  builder?: string;
  serviceAccount?: string;
  env?: Record<string, string>;
  serviceBindings?: string[];
}

/** What to build, checked as far as it can be without asking the cluster. */
export interface BuildSpec extends Required<Omit<BuildSpecInput, 'source'>> {
  source: Required<ImageSource> | GitSource;
}

export function readBuildSpec(input: BuildSpecInput, defaultBuilder: string): BuildSpec {
  const { app, builder = defaultBuilder, serviceAccount = DEFAULT_ACCOUNT, env = {}, serviceBindings = [] } = input;
  if (!isDnsLabel(app)) {
    throw invalid('app', 'an app is named with 1 to 63 lower-case letters, digits and inner hyphens');
  }
  return {
    namespace: checkNamespace('namespace', input.namespace),
    app,
    source: readSource(input.source),
    builder: objectName('builder', builder),
    serviceAccount: objectName('serviceAccount', serviceAccount),
    env: checkEnv(env),
    serviceBindings: objectNames('serviceBindings', serviceBindings),
  };
}

export function repositoryOf({ prefix }: RegistryAddress, { namespace, app }: BuildSpec): string {
  return [prefix, namespace, app].filter(Boolean).join('/');
}

/** The Secrets with which kpack fetches the source. */
export function sourceSecretsOf({ source }: BuildSpec): string[] {
  if ('reference' in source) return source.pullSecrets;
  return source.secret === undefined ? [] : [source.secret];
}

function readSource({ image, git }: BuildSpecInput['source']): BuildSpec['source'] {
  if (image) {
    const { reference, pullSecrets } = image;
    parseImage('source.image.reference', reference);
    return { reference, pullSecrets: objectNames('source.image.pullSecrets', pullSecrets ?? []) };
  }
  if (!git) throw invalid('source', 'expected `image` or `git`');
  const { url, revision, subPath, secret } = git;
  gitRemoteOf(url);
  if (!/^\S+$/.test(revision) || !isPrintable(revision)) {
    throw invalid('source.git.revision', 'expected a branch, a tag or a commit');
  }
  if (subPath && (/^\/|(^|\/)\.\.(\/|$)/.test(subPath) || !isPrintable(subPath))) {
    throw invalid('source.git.subPath', 'expected a folder inside the repository, such as services/web');
  }
  return {
    url,
    revision,
    subPath: subPath || undefined,
    secret: secret ? objectName('source.git.secret', secret) : undefined,
  };
}

/** kpack makes a file of each variable, under its name. No message quotes what may be a value. */
function checkEnv(env: Record<string, string>): Record<string, string> {
  for (const [index, [name, value]] of Object.entries(env).entries()) {
    if (!/^\w[\w.-]{0,200}$/.test(name)) {
      throw invalid('env', `name number ${index + 1} must be letters, digits, "_", and inner "-" and "."`);
    }
    if (/[\0\p{Cs}]/u.test(value)) throw invalid('env', `the value of ${name} is not text that a container can take`);
  }
  return env;
}

function objectName(path: string, name: string): string {
  if (isDnsSubdomain(name)) return name;
  throw invalid(path, 'expected the name of an object: lower-case letters, digits, and inner "-" and "."');
}

function objectNames(path: string, names: string[]): string[] {
  return [...new Set(names.map((name, index) => objectName(`${path}.${index}`, name)))];
}
