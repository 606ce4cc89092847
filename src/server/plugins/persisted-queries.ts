import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { authoritiesOf } from '../../features/access/caller.ts';
import { invalid } from '../../lib/errors.ts';
import { persistedQueryNotFound } from '../errors.ts';
import type { Plugin } from '../exchange.ts';

const Extension = z.object({ version: z.literal(1), sha256Hash: z.hash('sha256') });

/** The size is in characters. A longer document still runs, and is not remembered. */
const STORE = { max: 10_000, maxSize: 8_000_000, maxEntrySize: 200_000 };

/**
 * Apollo's automatic persisted queries: a client sends a document's hash, and its text only if that is not known. A
 * document may hold a secret, so it is known only within the project that sent it.
 */
export function usePersistedQueries(): Plugin {
  const documents = new LRUCache<string, string>({ ...STORE, sizeCalculation: (text) => text.length });
  return {
    onParams({ params, setParams, context: { session } }) {
      const given: unknown = params.extensions?.persistedQuery;
      if (given === undefined || given === null) return;
      const hash = Extension.safeParse(given).data?.sha256Hash.toLowerCase();
      if (!hash) throw invalid('extensions.persistedQuery', 'expected `version: 1`, and `sha256Hash` in hex');
      const key = `${[...new Set(authoritiesOf(session.caller).map(({ projectId }) => `${projectId}`))]} ${hash}`;
      // Over a WebSocket, `query` must be a string.
      if (!params.query) {
        const query = documents.get(key);
        if (query === undefined) throw persistedQueryNotFound();
        setParams({ ...params, query });
      } else if (typeof params.query === 'string') {
        if (createHash('sha256').update(params.query).digest('hex') !== hash)
          throw invalid('extensions.persistedQuery', "`sha256Hash` is not the SHA-256 of the query's text");
        documents.set(key, params.query);
      }
    },
  };
}
