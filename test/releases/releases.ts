import { readdirSync, readFileSync } from 'node:fs';
import { packaged } from '../../src/lib/package-root.ts';

/** The number of each release that `record.ts` has recorded. */
export const RELEASES = readdirSync(packaged('test/releases')).filter((name) => /^\d+$/.test(name));

export function readRelease(number: string, file: 'schema.graphql' | 'database.sql' | 'recorded.json'): string {
  return readFileSync(packaged(`test/releases/${number}/${file}`), 'utf8');
}
