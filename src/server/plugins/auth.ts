import type { Plugin } from '../exchange.ts';

/** Refuses an operation without a good token, before anything of it is looked at. */
export function useAuth(): Plugin {
  return {
    async onParams({ context }) {
      context.session = await context.exchange.client.authenticate();
      context.exchange.session = context.session;
    },
  };
}
