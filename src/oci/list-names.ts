import { z } from 'zod';
import { Failure } from '../lib/errors.ts';
import { readJson } from '../lib/json.ts';
import { nextLink } from './headers.ts';
import type { RegistrySession } from './session.ts';

const MAX_PAGES = 1000;
const MAX_NAMES = 100_000;
// Google's registries put a description of every manifest beside the tags.
const MAX_PAGE_BYTES = 16 * 2 ** 20;

// Go writes an empty list as null.
const namesSchema = z.array(z.string().max(255)).nullable();
const PAGE_SCHEMAS = {
  repositories: z.object({ repositories: namesSchema }).transform((page) => page.repositories ?? []),
  tags: z.object({ tags: namesSchema }).transform((page) => page.tags ?? []),
};

/**
 * The names on every page from `path` on, each once and in the registry's order, or undefined if there is no such list.
 * It asks for no page size: a registry may refuse one, and given one it need not link to the next page.
 */
export async function listNames(
  session: RegistrySession,
  path: string,
  what: keyof typeof PAGE_SCHEMAS,
): Promise<string[] | undefined> {
  const list = `the list of ${what} at ${session.address.host}`;
  const names = new Set<string>();
  const visited = new Set<string>();
  for (let target = path; visited.size < MAX_PAGES; ) {
    const reply = await session.get(target, { accept: 'application/json', maxBytes: MAX_PAGE_BYTES });
    if (reply.status === 404 && visited.size === 0) return undefined;
    if (!reply.ok) throw session.failure(reply, `list ${what}`);
    const page = readJson(PAGE_SCHEMAS[what], reply.body);
    if (!page) throw new Failure('UNAVAILABLE', `${list} is not in a registry's form`);

    const isRepeat = page.length > 0 && page.every((name) => names.has(name));
    for (const name of page) names.add(name);
    if (names.size > MAX_NAMES) throw new Failure('LIMIT_EXCEEDED', `${list} has more than ${MAX_NAMES} names`);
    const link = nextLink(reply.headers.get('link') ?? '');
    if (link === undefined) return [...names];

    visited.add(target);
    const next = session.targetOf(link, reply);
    if (!next) throw new Failure('UNAVAILABLE', `${list} goes on at another address, which is not followed`);
    if (isRepeat || visited.has(next)) throw new Failure('UNAVAILABLE', `${list} repeats its pages without end`);
    target = next;
  }
  throw new Failure('LIMIT_EXCEEDED', `${list} has more than ${MAX_PAGES} pages`);
}
