import type { PageSettings, SignInProvider } from '../settings.ts';
import { createFetcher } from './fetcher.ts';
import { finishSignIn, forgetSignIn, renewed, startSignIn } from './oidc.ts';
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
const providers = (): SignInProvider[] => JSON.parse(decodeURIComponent(element('providers').dataset.providers ?? ''));
const fetcher = createFetcher(location.pathname, freshToken, () => askForToken(refused));
let rendered: Promise<void> | undefined;
/** Only the last attempt to sign in may change the page. */
let attempts = 0;

async function freshToken(): Promise<string | null> {
  const old = token();
  const fresh = old && (await renewed(old, providers()));
  if (fresh && token() === old) localStorage.setItem(TOKEN, fresh);
  return token();
}

function offerProviders(): void {
  for (const provider of providers()) {
    const button = Object.assign(document.createElement('button'), {
      type: 'button',
      textContent: `Sign in with ${provider.name}`,
    });
    button.addEventListener('click', () =>
      startSignIn(provider).catch((error) => askForToken(`${provider.name} cannot be reached: ${error}`)),
    );
    element('providers').append(button, ' ');
  }
}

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
  const [attempt, tried] = [++attempts, await freshToken()];
  if (!tried) return askForToken('');
  if (!/^[!-~]+$/.test(tried)) return askForToken(refused);
  const { data, errors: [error] = [] } = await fetcher.query('{ viewer { name role } }');
  if (attempt !== attempts) return;
  // The gateway says why it refuses a person's token.
  if (error)
    return askForToken(error.extensions?.code === 'UNAUTHENTICATED' && !tried.includes('.') ? refused : error.message);
  // The shape of the query above.
  const { viewer } = data as { viewer: { name: string; role: string } };
  element('viewer').textContent = `Signed in as ${viewer.name} (${viewer.role})`;
  rendered ??= render();
  await rendered;
  if (attempt === attempts) show('editor', 'account');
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
    void forgetSignIn(providers());
    update();
  });
  offerProviders();
  finishSignIn(providers()).then(
    (given) => {
      if (given) localStorage.setItem(TOKEN, given);
      update();
    },
    (error) => askForToken(`Signing in has failed: ${error.message}`),
  );
});
