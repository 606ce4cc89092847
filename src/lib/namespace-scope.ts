import { invalid } from './errors.ts';
import { checkNamespace, isDnsLabel } from './names.ts';

// An entry of a scope's namespaces is a name, or a pattern: the beginning of a name, and `*`.

export function isPattern(entry: string): boolean {
  return entry.endsWith('*');
}

export function checkScopeEntry(path: string, entry: string): string {
  if (!entry.includes('*')) return checkNamespace(path, entry);
  if (entry.length > 1 && isPattern(entry) && isDnsLabel(`${entry.slice(0, -1)}x`)) return entry;
  throw invalid(path, 'a pattern is the beginning of a name and then one `*`, as in `pr-*`');
}

/** Whether the entries take in a name or, if it is a pattern, all that it stands for. */
export function scopeHas(entries: readonly string[], name: string): boolean {
  return entries.some((entry) => entry === name || (isPattern(entry) && name.startsWith(entry.slice(0, -1))));
}
