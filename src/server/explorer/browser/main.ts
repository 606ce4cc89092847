import type { PageSettings } from '../settings.ts';
import { createFetcher } from './fetcher.ts';
import { exampleTabs } from './tabs.ts';

// Signs the visitor in and shows GraphiQL. The token is kept in one place and read for each request, so a new one
// holds at once in every tab.

declare const SETTINGS: PageSettings;
declare const YogaGraphiQL: { renderYogaGraphiQL(root: HTMLElement, options: object): void };

const TOKEN = 'fairlead:token';

// The page has each of these elements.
const element = <T extends HTMLElement>(id: string) => document.getElementById(id) as T;
const token = () => localStorage.getItem(TOKEN);
const refused = 'The gateway does not accept this token. It may have expired, or be from an earlier run of the demo.';
const fetcher = createFetcher(location.pathname, token, () => askForToken(refused));
let rendered: Promise<void> | undefined;

function takeTokenFromLink(): void {
  const [, given] = /[#&]token=([^&]+)/.exec(location.hash) ?? [];
  if (!given) return;
  history.replaceState(null, '', location.pathname + location.search);
  // In a link that was written by hand, a plus sign is no space.
  localStorage.setItem(TOKEN, new URLSearchParams(`token=${given.replaceAll('+', '%2B')}`).get('token') ?? '');
}

function show(...ids: string[]): void {
  for (const id of ['loading', 'sign-in', 'editor', 'account']) element(id).hidden = !ids.includes(id);
}

function askForToken(reason: string): void {
  element('refusal').textContent = reason;
  show('sign-in');
}

async function render(): Promise<void> {
  const getWorker = (_id: string, label: string) => new Worker(SETTINGS.workers[label] ?? '');
  Object.assign(window, { MonacoEnvironment: { getWorker } });
  YogaGraphiQL.renderYogaGraphiQL(element('editor'), {
    title: 'Fairlead',
    logo: ' ',
    fetcher: fetcher.forGraphiql,
    defaultTabs: await exampleTabs(SETTINGS.examples, fetcher),
    defaultEditorToolsVisibility: false,
    // By default the headers are stored and the operation is copied to the address bar. Both can hold secrets.
    shouldPersistHeaders: false,
    onEditQuery: undefined,
  });
}

async function signIn(): Promise<void> {
  const tried = token();
  if (!tried) return askForToken('');
  if (!/^[!-~]+$/.test(tried)) return askForToken(refused);
  const { data, errors: [error] = [] } = await fetcher.query('{ viewer { name role } }');
  if (tried !== token()) return;
  if (error) return askForToken(error.extensions?.code === 'UNAUTHENTICATED' ? refused : error.message);
  // The shape of the query above.
  const { viewer } = data as { viewer: { name: string; role: string } };
  element('viewer').textContent = `Signed in as ${viewer.name} (${viewer.role})`;
  rendered ??= render();
  await rendered;
  if (tried === token()) show('editor', 'account');
}

const update = () => void signIn().catch((error) => askForToken(`GraphiQL could not start: ${error}`));
takeTokenFromLink();
addEventListener('DOMContentLoaded', () => {
  addEventListener('hashchange', () => {
    takeTokenFromLink();
    update();
  });
  addEventListener('storage', ({ key }) => key === TOKEN && update());
  element('sign-in').addEventListener('submit', (event) => {
    event.preventDefault();
    localStorage.setItem(TOKEN, element<HTMLInputElement>('token').value.trim());
    element<HTMLInputElement>('token').value = '';
    update();
  });
  element('sign-out').addEventListener('click', () => {
    localStorage.removeItem(TOKEN);
    update();
  });
  update();
});
