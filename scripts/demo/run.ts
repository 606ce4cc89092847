import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { ensurePrograms } from '../../lab/programs.ts';
import { Workspace } from '../../lab/workspace.ts';
import { signedInLink } from '../../src/cli/serve.ts';
import { type Config, readConfig } from '../../src/config.ts';
import { type Gateway, startGateway } from '../../src/gateway.ts';
import { Failure, reasonOf, systemCode } from '../../src/lib/errors.ts';
import { createLog } from '../../src/lib/log.ts';
import { findProgram } from '../../src/lib/programs.ts';
import { CLUSTER } from './cluster.ts';
import { prepareContextCluster } from './context-cluster.ts';
import { buildDashboard, serveDashboard } from './dashboard.ts';
import { startLabCluster } from './lab-cluster.ts';
import type { Lifetime } from './lifetime.ts';
import type { Progress } from './progress.ts';
import { startSampleDeploy } from './sample-deploy.ts';

/**
 * Starts the sample app and a gateway, in the cluster of `context` or else in a new one, and says how to reach them.
 * It returns only by failing.
 */
export async function runDemo(context: string | undefined, lifetime: Lifetime, progress: Progress): Promise<never> {
  const workspace = new Workspace('demo');
  lifetime.keep({ stop: () => workspace.remove() });
  // PostgreSQL's user must be able to pass through.
  chmodSync(workspace.folder, 0o711);
  const kubeconfig = workspace.path('kubeconfig');
  const settings = demoSettings(workspace.folder, kubeconfig);
  const port = await holdPort(readConfig(settings).server);

  const hasKubectl = findProgram('kubectl') !== undefined;
  await ensurePrograms(['postgres', 'kubectl', 'tofu'], progress.step);
  const built = buildDashboard();
  // It builds while the cluster starts, and `offerDashboard` reports its failure.
  built.catch(() => undefined);
  const cluster = context
    ? await prepareContextCluster({ context, kubeconfig }, lifetime, progress)
    : await startLabCluster({ kubeconfig, gatewayPort: port.number }, lifetime, progress);
  lifetime.signal.throwIfAborted();

  progress.step('Starting PostgreSQL and the gateway');
  await port.release();
  const config = readConfig({ ...settings, ...cluster.settings, PORT: String(port.number) });
  const gateway = lifetime.keep(await startGateway(config, createLog(config.logLevel)));

  progress.step('Starting the sample app');
  await cluster.startSample();
  await startSampleDeploy(gateway, cluster.namespace);

  progress.step('Starting the dashboard');
  const dashboard = await offerDashboard(built, gateway, cluster.namespace, lifetime);
  const kubectl = [(!hasKubectl && findProgram('kubectl')) || 'kubectl', ...cluster.kubectlArgs];

  progress.say(`
The demo is ready: cluster "${CLUSTER}", with a sample app in namespace "${cluster.namespace}".

GraphiQL, signed in as admin:
  ${signedInLink(gateway)}

${dashboard}

kubectl:
  ${kubectl.map(quoted).join(' ')} get pods

Ctrl-C stops it all and deletes its ${context ? 'namespace and its ' : ''}data.`);
  throw await gateway.broken;
}

/** The dashboard's link, or one line on why there is none. */
async function offerDashboard(
  built: Promise<void>,
  gateway: Gateway,
  namespace: string,
  lifetime: Lifetime,
): Promise<string> {
  try {
    await built;
    lifetime.signal.throwIfAborted();
    const { origin } = lifetime.keep(await serveDashboard(gateway.url));
    return `The example dashboard:\n  ${origin}/${new URL(signedInLink(gateway)).hash}&namespace=${namespace}`;
  } catch (error) {
    return `There is no dashboard: ${String(error instanceof Error ? error.message : error).split('\n')[0]}`;
  }
}

/** Of the user's settings, only those are taken that can lead to no cluster, database or data of theirs. */
function demoSettings(dataDir: string, kubeconfig: string): NodeJS.ProcessEnv {
  const { HOST, PORT, FAIRLEAD_CORS_ORIGINS, FAIRLEAD_LOG_LEVEL } = process.env;
  return {
    HOST,
    PORT,
    FAIRLEAD_CORS_ORIGINS,
    FAIRLEAD_LOG_LEVEL: FAIRLEAD_LOG_LEVEL || 'error',
    FAIRLEAD_DATA_DIR: dataDir,
    KUBECONFIG: kubeconfig,
  };
}

/** Takes the gateway's port before the slow steps, so that one in use is known at once. */
async function holdPort({ host, port }: Config['server']) {
  const server = createServer((socket) => socket.destroy());
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    const reason =
      systemCode(error) === 'EADDRINUSE'
        ? `the port is in use; stop what has it, or run \`PORT=${port + 1} npm run demo\``
        : `${reasonOf(error)}; check HOST and PORT`;
    throw new Failure('UNAVAILABLE', `cannot listen on ${host}:${port}: ${reason}`);
  }
  // A TCP server's address is never a path.
  return { number: (server.address() as AddressInfo).port, release: () => once(server.close(), 'close') };
}

/** A word as a shell must be given it. */
function quoted(word: string): string {
  return /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
