import { Failure, invalid } from '../lib/errors.ts';
import type { Login } from '../lib/login.ts';
import {
  covers,
  fullRepository,
  isDigest,
  isRepository,
  isTag,
  REPOSITORY_RULE,
  type RegistryAddress,
} from './address.ts';
import { listNames } from './list-names.ts';
import { type Image, readImage } from './read-image.ts';
import { LoginRejected } from './registry-error.ts';
import { type RegistryOptions, RegistrySession } from './session.ts';
import type { Fetch, Reply } from './transport.ts';

export type { Fetch, Image, RegistryOptions };

const MAX_PING_BYTES = 2 ** 20;

/** Reads from one registry, and only at or under its prefix. It keeps nothing between calls. */
export class RegistryClient {
  // A `#` field, so that logging a client cannot print its login.
  readonly #open: (scope?: string) => RegistrySession;

  constructor(
    private readonly address: RegistryAddress,
    login: Login | undefined,
    options: RegistryOptions,
  ) {
    this.#open = (scope) => new RegistrySession(address, login, scope, options);
  }

  /** The handshake of `docker login`. A wrong or missing login is INVALID_INPUT; an open registry accepts any. */
  async verify(): Promise<void> {
    const session = this.#open();
    try {
      const reply = await session.get('/v2/', { accept: 'application/json', maxBytes: MAX_PING_BYTES });
      if (reply.status === 404 || (reply.ok && isWebPage(reply))) {
        throw new Failure('INVALID_INPUT', `${this.address.host} is not an image registry: it has no API at /v2/`);
      }
      if (!reply.ok || reply.isForeign) throw session.failure(reply, 'sign in');
    } catch (error) {
      throw error instanceof LoginRejected ? new Failure('INVALID_INPUT', error.message) : error;
    }
  }

  /** Full names, prefix included. */
  async repositories(): Promise<string[]> {
    const { host } = this.address;
    const names = await listNames(this.#open('registry:catalog:*'), '/v2/_catalog', 'repositories');
    if (!names) throw new Failure('UNAVAILABLE', `${host} does not list its repositories`);
    return names.filter((repository) => covers(this.address, { host, repository }));
  }

  /** Undefined if there is no such repository. A registry that will not say whether there is gives FORBIDDEN. */
  async tags(repository: string): Promise<string[] | undefined> {
    const name = this.#resolve(repository);
    return listNames(this.#open(`repository:${name}:pull`), `/v2/${name}/tags/list`, 'tags');
  }

  /** `reference` is a tag or a digest. NOT_FOUND if there is no such image. */
  async image(repository: string, reference: string): Promise<Image> {
    const name = this.#resolve(repository);
    if (!isTag(reference) && !isDigest(reference)) throw invalid('reference', 'expected a tag or a digest');
    return readImage(this.#open(`repository:${name}:pull`), name, reference);
  }

  /** A name at or under the prefix is full, and any other is relative to it. Its grammar makes it safe in a URL. */
  #resolve(repository: string): string {
    const { host, prefix } = this.address;
    const name = covers(this.address, { host, repository }) ? repository : `${prefix}/${repository}`;
    if (!isRepository(name)) throw invalid('repository', `must be ${REPOSITORY_RULE}`);
    return prefix ? name : fullRepository(host, name);
  }
}

/** Many web servers answer every path with their front page. */
function isWebPage({ headers }: Reply): boolean {
  return !headers.has('docker-distribution-api-version') && /html/i.test(headers.get('content-type') ?? '');
}
