import { createClient } from 'graphql-ws';

/** `token` is a key, or a function that gives a person's current token. */
export const tokenOf = async (token) => (typeof token === 'function' ? token() : token);

export function openSocket(url, token, options) {
  const connectionParams = async () => ({ token: await tokenOf(token) });
  const client = createClient({ url, connectionParams, retryAttempts: Infinity, shouldRetry: () => true, ...options });

  function subscribe(request, sink) {
    let stop;
    const start = (mayRepeat) => {
      stop = client.subscribe(request, {
        next(result) {
          mayRepeat = true;
          sink.next(result);
        },
        error(errors) {
          if (!mayRepeat || errors[0]?.extensions?.code !== 'UNAUTHENTICATED') return sink.error(errors);
          // The token has expired or the grants have changed. The pause lets the old token's socket close.
          const timer = setTimeout(start, 500, false);
          stop = () => clearTimeout(timer);
        },
        complete: () => sink.complete(),
      });
    };
    start(true);
    return () => stop();
  }
  return { ...client, subscribe };
}
