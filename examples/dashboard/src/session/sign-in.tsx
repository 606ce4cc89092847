import { useState } from 'react';
import { Logo } from '../components/logo.tsx';
import { Notice } from '../components/notice.tsx';
import type { Oidc } from './oidc.ts';

interface Props {
  oidc: Oidc | undefined;
  /** Why the last session ended, unless the user ended it. */
  reason: string | undefined;
  onKey(key: string): Promise<void>;
}

export function SignIn({ oidc, reason, onKey }: Props) {
  const [failure, setFailure] = useState<string>();
  const leaveForProvider = () =>
    oidc?.startSignIn().catch((error) => setFailure(`The identity provider cannot be reached: ${error}`));
  return (
    <main className="sign-in card">
      <h1>
        <Logo />
      </h1>
      <Notice tone="bad">{failure ?? reason}</Notice>
      {oidc && (
        <button type="button" className="primary" onClick={leaveForProvider}>
          Continue with single sign-on
        </button>
      )}
      <form action={(form) => onKey(String(form.get('key')).trim())}>
        <label>
          API key or admin token
          <input name="key" type="password" autoComplete="off" required />
        </label>
        <button type="submit" className={oidc ? undefined : 'primary'}>
          Sign in
        </button>
      </form>
    </main>
  );
}
