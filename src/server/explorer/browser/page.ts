import type { SignInProvider } from '../settings.ts';

// The page has each of the elements that are asked for.
export const element = <T extends HTMLElement>(id: string) => document.getElementById(id) as T;

export const providers = (): SignInProvider[] =>
  JSON.parse(decodeURIComponent(element('providers').dataset.providers ?? ''));

function show(...ids: string[]): void {
  for (const id of ['loading', 'sign-in', 'editor', 'account']) element(id).hidden = !ids.includes(id);
}

/** `canForget` offers to clear what a session that no longer works has left in this browser. */
export function showSignIn(reason: string, canForget: boolean): void {
  element('refusal').textContent = reason;
  element('forget').hidden = !canForget;
  show('sign-in');
}

export function showEditor(notice: string): void {
  element('notice').textContent = notice;
  show('editor', 'account');
}

export function showViewer({ name, role }: { name: string; role: string }): void {
  element('viewer').textContent = `Signed in as ${name} (${role})`;
}
