import type { ReactNode } from 'react';
import type { CombinedError } from 'urql';
import type { Tone } from './badge.tsx';

/** Shows nothing if it has no content. */
export function Notice({ tone, children }: { tone: Tone; children: ReactNode }) {
  if (!children) return null;
  return (
    <p className="notice" data-tone={tone} role="alert">
      {children}
    </p>
  );
}

export function Notices({ tone, messages }: { tone: Tone; messages: string[] | undefined }) {
  return [...new Set(messages)].map((message) => (
    <Notice key={message} tone={tone}>
      {message}
    </Notice>
  ));
}

/** Why a mutation failed, if it did. */
export function Failure({ error }: { error: CombinedError | undefined }) {
  const unreachable = error?.networkError && `The gateway is out of reach: ${error.networkError.message}`;
  return <Notice tone="bad">{error?.graphQLErrors[0]?.message ?? unreachable}</Notice>;
}

export function Empty({ children }: { children: ReactNode }) {
  return <p className="empty">{children}</p>;
}

/** The gateway gives the same answer for what is forbidden and what does not exist, so the notice names both. */
export function Absent({ what }: { what: string }) {
  return <Notice tone="warning">There is no {what}, or you may not see it.</Notice>;
}
