import { invalid } from '../../lib/errors.ts';
import { checkScopeEntry } from '../../lib/namespace-scope.ts';
import { selectsAnyType } from '../activity/types.ts';

const MAX_ENTRIES = 200;
const MAX_URL_LENGTH = 2000;
/** As a list's only entry. An update needs it, since there a list that is left out stays as it is. */
const ALL = '*';

export function readUrl(text: string): URL {
  const url = URL.canParse(text) && text.length <= MAX_URL_LENGTH ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw invalid('url', `expected an https:// or http:// URL of at most ${MAX_URL_LENGTH} characters`);
  }
  if (url.username || url.password)
    throw invalid('url', 'it holds a login: have the receiver check the signature instead');
  return url;
}

/** Null stands for all, and undefined for a list that was left out. */
export function readSelection({ types, namespaces }: { types?: string[]; namespaces?: string[] }) {
  return {
    types: types && readList('types', types, checkType),
    namespaces: namespaces && readList('namespaces', namespaces, (entry) => checkScopeEntry('namespaces', entry)),
  };
}

export function warningsAbout({ types }: { types: string[] | null }): string[] {
  return (types ?? [])
    .filter((type) => !selectsAnyType(type))
    .map((type) => `No entry has the type "${type}" in this version.`);
}

function readList(path: string, list: string[], check: (entry: string) => string): string[] | null {
  if (list.length === 0) throw invalid(path, `the list is empty: name at least one, or "${ALL}" for all`);
  if (list.length > MAX_ENTRIES) throw invalid(path, `expected at most ${MAX_ENTRIES}`);
  return list.length === 1 && list[0] === ALL ? null : [...new Set(list.map(check))];
}

function checkType(type: string): string {
  if (/^\w{1,50}\.(\w{1,50}|\*)$/.test(type)) return type;
  throw invalid('types', 'expected a whole type such as run.failed, or all of one noun, such as run.*');
}
