import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import type { Config } from '../config.ts';
import { type Gateway, startGateway } from '../gateway.ts';
import { createLog } from '../lib/log.ts';

/** Runs a gateway until SIGINT or SIGTERM has come and it has drained. */
export async function run(config: Config): Promise<void> {
  // Left alone, V8 lets the heap grow to four times what is live before it collects.
  setFlagsFromString('--heap-growing-percent=50');

  const log = createLog(config.logLevel);
  // npm passes on the signal that a terminal has already sent, so a second one must not cut the drain short.
  const signalled = Promise.race(
    ['SIGINT', 'SIGTERM'].map((name) =>
      once(
        process.on(name, () => undefined),
        name,
      ),
    ),
  );
  const gateway = await startGateway(config, log);
  log.info({ url: `${gateway.url}/graphql` }, 'ready');
  greet(gateway);
  const outcome = await Promise.race([signalled, gateway.broken]);
  // In this order, the port is closed by the time that the log says so.
  const stopped = gateway.stop();
  log.info('stopping');
  await stopped;
  if (outcome instanceof Error) throw outcome;
}

/** The link that opens GraphiQL signed in. A browser sends a fragment to no server. */
export function signedInLink({ url, adminToken }: Gateway): string {
  return `${url}/graphql#token=${encodeURIComponent(adminToken)}`;
}

/** The token is shown only on a terminal: anything else is likely to be a log. */
function greet(gateway: Gateway): void {
  const source = gateway.adminTokenFile ?? 'FAIRLEAD_ADMIN_TOKEN';
  if (process.stderr.isTTY) console.error(`\nGraphiQL, signed in as admin:\n  ${signedInLink(gateway)}\n`);
  else console.error(`Fairlead is at ${gateway.url}/graphql, and its admin token is in ${source}`);
}
