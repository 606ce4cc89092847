import { useMemo, useSyncExternalStore } from 'react';

const FIELDS = [
  'page',
  'cluster',
  'namespace',
  'kind',
  'name',
  'tab',
  'container',
  'run',
  'text',
  'sort',
  'order',
  'after',
  'token',
] as const;

/** All that is selected. It is kept in the address's fragment, so that a link, a reload and Back restore it. */
export type Route = { [Field in (typeof FIELDS)[number]]?: string | null };

function parse(fragment: string): Route {
  // In a link that was written by hand, a plus sign is no space.
  const values = new URLSearchParams(fragment.slice(1).replaceAll('+', '%2B'));
  return Object.fromEntries(FIELDS.map((field) => [field, values.get(field) || undefined]));
}

export const readRoute = () => parse(location.hash);

export function hrefOf(route: Route): string {
  const pairs = FIELDS.flatMap((field) => (route[field] ? [`${field}=${encodeURIComponent(route[field])}`] : []));
  return `#${pairs.join('&')}`;
}

/** With `replace`, Back skips the present address. That suits what changes at each keystroke. */
export function navigate(route: Route, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', location.pathname + hrefOf(route));
  dispatchEvent(new HashChangeEvent('hashchange'));
}

function subscribe(onChange: () => void): () => void {
  addEventListener('hashchange', onChange);
  return () => removeEventListener('hashchange', onChange);
}

export function useRoute(): Route {
  const fragment = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => parse(fragment), [fragment]);
}
