import type { ECRClient, Repository } from '@aws-sdk/client-ecr';
import { Failure, unless } from '../lib/errors.ts';
import { decodeLogin } from '../lib/login.ts';
import { type AwsKeys, type AwsTarget, sendToAws, unlessAws } from './aws-client.ts';
import { keysOf, narrowedKeys } from './aws-sessions.ts';
import type { AwsSecret } from './secret.ts';
import { expiryAfter, type RegistryAccess, type RegistryLogin } from './tokens.ts';

const TOKEN_SECONDS = 12 * 3600;
const MAX_PAGES = 500;

const PULL = [
  'GetAuthorizationToken',
  'BatchCheckLayerAvailability',
  'BatchGetImage',
  'GetDownloadUrlForLayer',
  // For a pull-through cache, which makes a repository at its first pull.
  'BatchImportUpstreamImage',
  'CreateRepository',
  // For a repository's tags.
  'ListImages',
];
const ACTIONS = {
  pull: PULL,
  push: [...PULL, 'InitiateLayerUpload', 'UploadLayerPart', 'CompleteLayerUpload', 'PutImage'],
};

/** One account's registry in one region. */
export class Ecr {
  constructor(
    private readonly secret: AwsSecret,
    private readonly registryId: string,
    private readonly target: AwsTarget,
  ) {}

  /** ECR's token has the permissions of whoever asks for it, so it is asked for with keys that can do no more. */
  async login(access: RegistryAccess): Promise<RegistryLogin> {
    const actions = ACTIONS[access].map((action) => `ecr:${action}`);
    const keys = await narrowedKeys(this.secret, this.#stsTarget(), actions, access === 'push');
    const { GetAuthorizationTokenCommand } = await import('@aws-sdk/client-ecr');
    return this.#send(keys, 'ecr:GetAuthorizationToken', async (client, options) => {
      const [data] = (await client.send(new GetAuthorizationTokenCommand({}), options)).authorizationData ?? [];
      const login = decodeLogin(data?.authorizationToken ?? '');
      // AWS does not promise that a token outlives the session that asked for it.
      return login && { ...login, expiresAt: expiryAfter(TOKEN_SECONDS, data?.expiresAt, keys.expiration) };
    });
  }

  async repositories(): Promise<string[]> {
    const all = await this.#all(await keysOf(this.secret, this.#stsTarget()));
    return all.flatMap(({ repositoryName }) => repositoryName ?? []);
  }

  async ensureRepository(repositoryName: string, tags: Record<string, string>): Promise<void> {
    if (!isRepositoryName(repositoryName)) {
      throw new Failure(
        'INVALID_INPUT',
        "an AWS repository's name must be 2 to 256 lower-case letters and digits, parted by . _ - or /",
      );
    }
    const keys = await keysOf(this.secret, this.#stsTarget());
    // It looks first, so that where the repository exists either of the two permissions is enough.
    const look = unlessAws(this.#describe(keys, { repositoryNames: [repositoryName] }), 'RepositoryNotFoundException');
    if (await unless(look, 'FORBIDDEN')) return;
    const tagged = Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
    const { CreateRepositoryCommand } = await import('@aws-sdk/client-ecr');
    const command = new CreateRepositoryCommand({
      registryId: this.registryId,
      repositoryName,
      imageScanningConfiguration: { scanOnPush: true },
      tags: tagged.length > 0 ? tagged : undefined,
    });
    const permission = `ecr:CreateRepository${tagged.length > 0 ? ' and ecr:TagResource' : ''}`;
    const create = this.#send(keys, permission, (client, options) => client.send(command, options));
    await unlessAws(create, 'RepositoryAlreadyExistsException');
  }

  /** Deletes each repository under `prefix` that has these tags, with its images. */
  async deleteTagged(prefix: string, tags: Record<string, string>): Promise<Record<'deleted' | 'kept', string[]>> {
    const keys = await keysOf(this.secret, this.#stsTarget());
    const { DeleteRepositoryCommand, ListTagsForResourceCommand } = await import('@aws-sdk/client-ecr');
    const [deleted, kept]: [string[], string[]] = [[], []];
    for (const { repositoryName = '', repositoryArn } of await this.#all(keys)) {
      if (!repositoryName.startsWith(`${prefix}/`)) continue;
      const listing = new ListTagsForResourceCommand({ resourceArn: repositoryArn });
      const found = await this.#send(keys, 'ecr:ListTagsForResource', (client, options) =>
        client.send(listing, options),
      );
      const isTagged = Object.entries(tags).every(([key, value]) =>
        found.tags?.some((tag) => tag.Key === key && tag.Value === value),
      );
      const removal = new DeleteRepositoryCommand({ registryId: this.registryId, repositoryName, force: true });
      if (isTagged) await this.#send(keys, 'ecr:DeleteRepository', (client, options) => client.send(removal, options));
      (isTagged ? deleted : kept).push(repositoryName);
    }
    return { deleted, kept };
  }

  async #all(keys: AwsKeys): Promise<Repository[]> {
    const found: Repository[] = [];
    let nextToken: string | undefined;
    for (let pages = 0; pages < MAX_PAGES; pages++) {
      const page = await this.#describe(keys, { maxResults: 1000, nextToken });
      found.push(...(page.repositories ?? []));
      nextToken = page.nextToken;
      if (!nextToken) return found;
    }
    throw new Failure('LIMIT_EXCEEDED', `AWS lists more than ${MAX_PAGES} pages of repositories`);
  }

  async #describe(keys: AwsKeys, input: { repositoryNames?: string[]; maxResults?: number; nextToken?: string }) {
    const { DescribeRepositoriesCommand } = await import('@aws-sdk/client-ecr');
    const command = new DescribeRepositoriesCommand({ registryId: this.registryId, ...input });
    return this.#send(keys, 'ecr:DescribeRepositories', (client, options) => client.send(command, options));
  }

  async #send<T>(
    keys: AwsKeys,
    permission: string,
    send: (client: ECRClient, options: { abortSignal: AbortSignal }) => Promise<T | undefined>,
  ): Promise<T> {
    const { ECRClient } = await import('@aws-sdk/client-ecr');
    return sendToAws({ Client: ECRClient, keys, target: this.target }, permission, send);
  }

  /** STS need not have a dual-stack host wherever ECR has one. */
  #stsTarget(): AwsTarget {
    return { ...this.target, dualStack: false };
  }
}

function isRepositoryName(name: string): boolean {
  const isPart = (part: string) => /^[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*$/.test(part);
  return name.length >= 2 && name.length <= 256 && name.split('/').every(isPart);
}
