import { createRoot } from 'react-dom/client';
import { Provider } from 'urql';
import { connect, isAccepted, SocketContext } from './gateway/connection.ts';
import { navigate, readRoute } from './route.ts';
import { loadOidc } from './session/oidc.ts';
import { Session } from './session/session.ts';
import { SignIn } from './session/sign-in.tsx';
import { Shell } from './shell/shell.tsx';

const root = createRoot(document.getElementById('root') ?? document.body);
let session = new Session(undefined);
let disconnect: (() => void) | undefined;

function showDashboard(): void {
  disconnect?.();
  const { socket, urql, close } = connect(() => session.token(), signOut);
  disconnect = close;
  root.render(
    // The key drops all that the last user's screens held.
    <SocketContext key={Math.random()} value={socket}>
      <Provider value={urql}>
        <Shell onSignOut={() => signOut()} />
      </Provider>
    </SocketContext>,
  );
}

async function signIn(key: string): Promise<void> {
  await session.keepKey(key);
  showDashboard();
}

/** An old link, whose key no longer works, does not end the session that the tab has. */
async function signInFromLink(key: string): Promise<void> {
  if ((await session.token()) && !(await isAccepted(key))) showDashboard();
  else await signIn(key);
}

async function signOut(reason?: string): Promise<void> {
  disconnect?.();
  await session.forget();
  root.render(<SignIn oidc={session.oidc} reason={reason} onKey={signIn} />);
}

/** Takes the key out of a link, so that it stays neither in the address bar nor in the tab's history. */
function takeKeyFromLink(): string | undefined {
  const { token, ...route } = readRoute();
  if (token) navigate(route, { replace: true });
  return token ?? undefined;
}

async function start(key: string | undefined): Promise<void> {
  session = new Session(await loadOidc());
  await session.oidc?.finishSignIn();
  if (key) await signInFromLink(key);
  else if (await session.token()) showDashboard();
  else await signOut();
}

// A link that differs only in its fragment loads no page.
addEventListener('hashchange', async () => {
  const key = takeKeyFromLink();
  if (key) await signInFromLink(key);
});
start(takeKeyFromLink()).catch((error) => signOut(`Signing in failed: ${error}`));
