import { invalid } from '../lib/errors.ts';

export interface RegistryAddress {
  /** Lower case, with a port unless it is the default. Docker Hub is docker.io. */
  host: string;
  /** Empty, or the path that its repositories are at or under, such as `team/sub`. */
  prefix: string;
  /** Whether it was typed with http://. */
  plainHttp: boolean;
}

export interface ImageName {
  host: string;
  repository: string;
  tag?: string;
  digest?: string;
}

export const DOCKER_HUB = 'docker.io';
const HUB_INDEX = 'index.docker.io';
const HUB_ALIASES = [DOCKER_HUB, HUB_INDEX, 'registry-1.docker.io', 'registry.hub.docker.com'];

// The grammar of github.com/distribution/reference, by which Docker and the kubelet read an image's name.
const HOST = /^(?:[a-z\d]+(?:(?:\.|-+)[a-z\d]+)*|\[[a-f\d:]+\])(?::\d+)?$/i;
const PATH_SEGMENT = /^[a-z\d]+(?:(?:[._]|__|-+)[a-z\d]+)*$/;
const MAX_NAME_LENGTH = 255;

const API_VERSION = /^v[12]$/;
const EXAMPLE = 'such as registry.example.com:5000/team';
export const REPOSITORY_RULE =
  "lower-case letters and digits, joined by '.', '_', '-' or '/', in at most 255 characters";

export const isRepository = (text: string) =>
  text.length <= MAX_NAME_LENGTH && text.split('/').every((segment) => PATH_SEGMENT.test(segment));
export const isTag = (text: string) => /^\w[\w.-]{0,127}$/.test(text);
export const isDigest = (text: string) => /^(?:sha256:[a-f\d]{64}|sha384:[a-f\d]{96}|sha512:[a-f\d]{128})$/.test(text);

/**
 * Reads a registry's address. The result is the same however it is typed: scheme, /v2/ and /v1/, the host's case, a
 * trailing slash, blank space around it, Docker Hub's aliases. No message quotes the text, which may hold a password.
 */
export function parseAddress(path: string, text: string): RegistryAddress {
  const [, scheme = 'https', rest = ''] = /^(?:([a-z]+):\/\/)?(.*)$/is.exec(text.trim()) ?? [];
  if (!/^https?$/i.test(scheme)) throw invalid(path, 'the scheme must be https:// or http://, or be left out');
  if (/@sha\d+:/.test(rest)) throw invalid(path, "a registry's address has no digest: leave out the image");
  if (rest.includes('@')) throw invalid(path, 'the address holds a login: give the username and password separately');
  if (/[?#]/.test(rest)) throw invalid(path, "a registry's address has no query or fragment");

  const [authority = '', ...afterHost] = rest.split('/');
  const plainHttp = scheme.toLowerCase() === 'http';
  const host = parseHost(path, authority, plainHttp);
  const prefix = parsePrefix(path, afterHost.filter(Boolean));
  return HUB_ALIASES.includes(host) ? { host: DOCKER_HUB, prefix, plainHttp: false } : { host, prefix, plainHttp };
}

function parseHost(path: string, authority: string, plainHttp: boolean): string {
  const origin = `${plainHttp ? 'http' : 'https'}://${authority}`;
  // URL would pass over tabs and line ends, and read a backslash as the start of the path.
  const url = !/[\s\\]/.test(authority) && URL.canParse(origin) ? new URL(origin) : undefined;
  if (!url || !HOST.test(url.host) || url.port === '0' || url.host.length > MAX_NAME_LENGTH) {
    throw invalid(path, `expected a host, then an optional port and repository prefix, ${EXAMPLE}`);
  }
  if (url.port || url.hostname.includes('.') || url.hostname === 'localhost') return url.host;
  // Without a dot, only a port marks the start of an image's name as a host, so even the default one stays.
  if (/:\d+$/.test(authority)) return `${url.hostname}:${plainHttp ? 80 : 443}`;
  throw invalid(path, 'a host with no dot needs its port; for an account on Docker Hub, write docker.io/ACCOUNT');
}

function parsePrefix(path: string, segments: string[]): string {
  const kept = API_VERSION.test(segments[0] ?? '') ? segments.slice(1) : segments;
  const prefix = kept.join('/');
  if (prefix.includes(':')) throw invalid(path, "a registry's address has no tag: leave out the image");
  if (prefix && !isRepository(prefix)) throw invalid(path, `the repository prefix must be ${REPOSITORY_RULE}`);
  if (API_VERSION.test(kept[0] ?? '')) {
    throw invalid(path, "the repository prefix cannot start with v1 or v2, which is read as the API's version");
  }
  return prefix;
}

/** `host/prefix` with no scheme: what the name of an image in the registry starts with. */
export function formatAddress({ host, prefix }: Pick<RegistryAddress, 'host' | 'prefix'>): string {
  return prefix ? `${host}/${prefix}` : host;
}

/**
 * The `auths` key under which the kubelet finds the login. It matches keys against an image's normalised name, which
 * on Docker Hub starts with docker.io, and turns to Docker's own key for the Hub only if that has no prefix.
 */
export function kubeletKey(address: Pick<RegistryAddress, 'host' | 'prefix'>): string {
  return address.host === DOCKER_HUB && !address.prefix ? `https://${HUB_INDEX}/v1/` : formatAddress(address);
}

/** The `auths` key for a build's push login. kpack's build pod compares hosts alone, and misses a key with a prefix. */
export function kpackKey({ host }: Pick<RegistryAddress, 'host'>): string {
  return kubeletKey({ host, prefix: '' });
}

/**
 * An image's name as Docker normalises it: `nginx` is docker.io/library/nginx. The host keeps its case and its port,
 * because the kubelet compares both as they are written when it looks for a login.
 */
export function parseImage(path: string, text: string): ImageName {
  if (text.includes('://')) throw invalid(path, "an image's name has no scheme: leave out https://");
  const [, name = '', tag, digest] = /^([^@]*?)(?::([^:/@]*))?(?:@(.*))?$/s.exec(text) ?? [];
  if (digest !== undefined && !isDigest(digest)) {
    throw invalid(path, "expected a digest after '@', such as sha256: and 64 lower-case hexadecimal digits");
  }
  if (tag !== undefined && !isTag(tag)) {
    throw invalid(path, "a tag is 1 to 128 letters, digits, '_', '.' and '-', and starts with neither of the last two");
  }

  const [first = '', ...rest] = name.split('/');
  const hasHost = rest.length > 0 && (first === 'localhost' || /[.:A-Z]/.test(first));
  if (hasHost && !HOST.test(first)) throw invalid(path, "expected a host and an optional port before the first '/'");
  const host = hasHost && first !== HUB_INDEX ? first : DOCKER_HUB;
  const repository = fullRepository(host, hasHost ? rest.join('/') : name);
  if (!isRepository(repository)) throw invalid(path, `the image's repository must be ${REPOSITORY_RULE}`);
  return { host, repository, ...(tag && { tag }), ...(digest && { digest }) };
}

/** Docker Hub keeps the repositories that have no account under `library`. */
export function fullRepository(host: string, repository: string): string {
  return host === DOCKER_HUB && !repository.includes('/') ? `library/${repository}` : repository;
}

/** Whether the image is at or under the address, by whole path segments: `team` does not cover `teammate/app`. */
export function covers({ host, prefix }: RegistryAddress, image: Pick<ImageName, 'host' | 'repository'>): boolean {
  return image.host === host && (!prefix || `${image.repository}/`.startsWith(`${prefix}/`));
}
