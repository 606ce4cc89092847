import type { PageSettings } from '../settings.ts';
import { Explorer } from './explorer.ts';
import { finishSignIn, forgetSignIn, startSignIn } from './oidc.ts';
import { element, providers, showEditor, showSignIn, showViewer } from './page.ts';
import { claimTabs, forgetTabs, freshToken, identify, storedToken, TOKEN, takeTokenFromLink } from './session.ts';

// Signs the visitor in and out. A page serves one viewer: for any other it is loaded again, which ends every stream
// and leaves no result, header or undo history in memory.

declare const SETTINGS: PageSettings;

let explorer: Explorer | undefined;
/** Only the last attempt to sign in may change the page. */
let attempts = 0;

const askForToken = (reason: string) => showSignIn(reason, storedToken() !== '');

/** A token that is `offered` replaces the stored one only if the gateway accepts it. */
async function signIn(offered?: string): Promise<void> {
  const attempt = ++attempts;
  const candidate = offered ? await identify(offered) : undefined;
  const refusal = candidate && 'refusal' in candidate ? candidate.refusal : '';
  const viewer = candidate && !refusal ? candidate : await identify(await freshToken());
  if (attempt !== attempts) return;
  if ('refusal' in viewer) return askForToken(refusal || viewer.refusal);
  if (offered && !refusal) localStorage.setItem(TOKEN, offered);
  if (explorer && explorer.viewerId !== viewer.id) return location.reload();

  claimTabs(viewer);
  showViewer(viewer);
  showEditor(refusal && 'The new token was not accepted, so your session goes on.');
  explorer ??= new Explorer(viewer.id, SETTINGS);
  await explorer.open(update);
}

function update(offered?: string): void {
  signIn(offered).catch((error) => askForToken(`GraphiQL could not start: ${error}`));
}

async function signOut(): Promise<void> {
  attempts++;
  localStorage.removeItem(TOKEN);
  forgetTabs();
  await forgetSignIn(providers());
  location.reload();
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

const linked = takeTokenFromLink();
// GraphiQL saves its tabs after a pause, so it may have done so once more after a sign-out.
if (!storedToken()) forgetTabs();
addEventListener('DOMContentLoaded', () => {
  addEventListener('hashchange', () => update(takeTokenFromLink()));
  addEventListener('storage', ({ key, newValue }) => key === TOKEN && (newValue ? update() : void signOut()));
  element('sign-in').addEventListener('submit', (event) => {
    event.preventDefault();
    const input = element<HTMLInputElement>('token');
    update(input.value.trim());
    input.value = '';
  });
  for (const id of ['sign-out', 'forget']) element(id).addEventListener('click', () => void signOut());
  offerProviders();
  finishSignIn(providers()).then(
    (given) => update(given ?? linked),
    (error) => askForToken(`Signing in has failed: ${error.message}`),
  );
});
