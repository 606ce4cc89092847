import { invalid } from './errors.ts';
import { ID_PREFIXES } from './ids.ts';

const LABEL = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';
const DNS_LABEL = new RegExp(`^${LABEL}$`);
const DNS_SUBDOMAIN = new RegExp(`^${LABEL}(?:\\.${LABEL})*$`);

/** No argument takes one of these ids or a name, so a name may begin as they do. */
const ONLY_BY_ID = ['Deploy', 'HelmRelease', 'IdentityProvider', 'Grant', 'AlertRule', 'Alert'];
const RESERVED_PREFIXES = Object.entries(ID_PREFIXES).flatMap(([type, prefix]) =>
  ONLY_BY_ID.includes(type) ? [] : prefix,
);

export function isDnsSubdomain(text: string): boolean {
  return text.length <= 253 && DNS_SUBDOMAIN.test(text);
}

export function isDnsLabel(text: string): boolean {
  return text.length <= 63 && DNS_LABEL.test(text);
}

export function checkNamespace(path: string, name: string): string {
  if (isDnsLabel(name)) return name;
  throw invalid(path, 'a namespace is named with 1 to 63 lower-case letters, digits and inner hyphens');
}

/** The name of a project, cluster or key. Arguments take `id`, `name` or `project/name`, which must stay distinct. */
export function checkName(path: string, name: string): string {
  if (name.length === 0 || name.length > 200) throw invalid(path, 'a name has 1 to 200 characters');
  if (name !== name.trim()) throw invalid(path, 'a name cannot start or end with a space');
  if (name.includes('/') || !isPrintable(name))
    throw invalid(path, 'a name cannot hold a slash or a control character');
  const prefix = RESERVED_PREFIXES.find((each) => name.startsWith(`${each}_`));
  if (prefix) throw invalid(path, `a name cannot start with "${prefix}_", as ids do`);
  return name;
}

/** Whether the text has no control character or lone surrogate, which PostgreSQL may refuse even to compare. */
export function isPrintable(text: string): boolean {
  return !/[\p{Cc}\p{Cs}]/u.test(text);
}
