import type { Plugin } from '../exchange.ts';

/** Refuses an operation without a good token, before anything of it is looked at. */
export function useAuth(): Plugin {
  return {
    async onParams({ context }) {
      context.session = await context.exchange.client.authenticate();
      context.exchange.session = context.session;
      // A person's session is kept up to date only while something listens to it.
      if (context.session.caller.grants) context.exchange.onEnd(context.session.onEnd(() => undefined));
    },
  };
}
