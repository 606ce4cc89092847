import { z } from 'zod';
import { Failure } from '../lib/errors.ts';
import { ProviderRequest } from './failures.ts';
import { PROVIDER_NAMES } from './secret.ts';

const MAX_PAGES = 500;
/** Artifact Registry serves each of Container Registry's hosts from a repository that is named after it. */
const GCR_LOCATIONS: Record<string, string> = {
  'gcr.io': 'us',
  'us.gcr.io': 'us',
  'eu.gcr.io': 'europe',
  'asia.gcr.io': 'asia',
};

const entries = z.array(z.object({ name: z.string(), format: z.string().optional() })).default([]);
const pageSchema = z.object({ repositories: entries, packages: entries, nextPageToken: z.string().optional() });
const errorSchema = z.object({ error: z.object({ message: z.string() }) });

/** Lists images through Artifact Registry's own API, since its `/v2/_catalog` takes more than a reader's role. */
export class ArtifactRegistry {
  constructor(
    private readonly url: string,
    private readonly token: string,
    private readonly timeoutMs: number,
  ) {}

  /** The names of the images at `host`, in the project and repository that `prefix` begins with. */
  async images(host: string, prefix: string): Promise<string[]> {
    // A project `example.com:shop` is `example.com/shop` in an image's name.
    const [, project = '', repository] = /^((?:[^/]*\.[^/]*\/)?[^/]+)(?:\/([^/]+))?/.exec(prefix) ?? [];
    const location = GCR_LOCATIONS[host] ?? host.replace(/-docker\.pkg\.dev$/, '');
    const parent = `projects/${project.replace('/', ':')}/locations/${location}`;
    const imagesIn = async (name: string, path: string) =>
      (await this.#list(`${parent}/repositories/${name}`, 'packages')).map((each) => `${path}/${lastPart(each.name)}`);

    if (GCR_LOCATIONS[host]) return imagesIn(host, project);
    const all = repository ? [] : await this.#list(parent, 'repositories');
    const names = repository
      ? [repository]
      : all.filter(({ format }) => format === 'DOCKER').map(({ name }) => lastPart(name));
    const images: string[][] = [];
    for (const name of names) images.push(await imagesIn(encodeURIComponent(name), `${project}/${name}`));
    return images.flat();
  }

  async #list(parent: string, what: 'repositories' | 'packages') {
    const found: z.infer<typeof entries> = [];
    let pageToken = '';
    for (let pages = 0; pages < MAX_PAGES; pages++) {
      const call = new ProviderRequest(PROVIDER_NAMES.GOOGLE, this.timeoutMs, [this.token]);
      const url = `${this.url}/v1/${parent}/${what}?${new URLSearchParams({ pageSize: '1000', pageToken })}`;
      const { status, json } = await call.send(url, { headers: { authorization: `Bearer ${this.token}` } });
      const page = status === 200 && pageSchema.safeParse(json).data;
      if (!page) throw failureOf(call, status, errorSchema.safeParse(json).data?.error.message ?? '');
      found.push(...page[what]);
      if (!page.nextPageToken) return found;
      pageToken = page.nextPageToken;
    }
    throw new Failure('LIMIT_EXCEEDED', `Google Cloud lists more than ${MAX_PAGES} pages of ${what}`);
  }
}

/** The slashes in a package's own name are escaped. */
function lastPart(name: string): string {
  return name.slice(name.lastIndexOf('/') + 1).replace(/%2F/gi, '/');
}

function failureOf(call: ProviderRequest, status: number, words: string): Failure {
  if (status !== 403) return call.unexpected(status, words);
  const remedy = "give the service account roles/artifactregistry.reader, and enable Artifact Registry's API";
  return new Failure('FORBIDDEN', `Google Cloud denied the listing (${call.quote(words)}): ${remedy}`);
}
