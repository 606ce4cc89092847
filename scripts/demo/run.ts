import { once } from 'node:events';
import { chmodSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { startControlPlane } from '../../lab/control-plane.ts';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { startNode } from '../../lab/node.ts';
import { ensurePrograms } from '../../lab/programs.ts';
import { runnerSettings } from '../../lab/runner-image.ts';
import { Workspace } from '../../lab/workspace.ts';
import { signedInLink } from '../../src/cli/serve.ts';
import { type Config, readConfig } from '../../src/config.ts';
import { type Gateway, startGateway } from '../../src/gateway.ts';
import { Failure, reasonOf, systemCode } from '../../src/lib/errors.ts';
import { createLog } from '../../src/lib/log.ts';
import { findProgram } from '../../src/lib/programs.ts';
import { buildDashboard, serveDashboard } from './dashboard.ts';
import type { Lifetime } from './lifetime.ts';
import { startMetrics } from './metrics.ts';
import type { Progress } from './progress.ts';
import { applySample, NAMESPACE, sampleRuns } from './sample.ts';

const CLUSTER = 'demo';

/** Starts a cluster, the sample app and a gateway, and says how to reach them. It returns only by failing. */
export async function runDemo(lifetime: Lifetime, progress: Progress): Promise<never> {
  const { signal } = lifetime;
  const workspace = new Workspace('demo');
  lifetime.keep({ stop: () => workspace.remove() });
  // PostgreSQL's user must be able to pass through.
  chmodSync(workspace.folder, 0o711);
  const kubeconfig = workspace.path('kubeconfig');
  const settings = demoSettings(workspace.folder, kubeconfig);
  const port = await holdPort(readConfig(settings).server);

  const hasKubectl = findProgram('kubectl') !== undefined;
  await ensurePrograms(['postgres', 'kubectl', 'tofu'], progress.step);
  const controlPlane = lifetime.keep(await startControlPlane({ name: CLUSTER, progress: progress.step }));
  writeFileSync(kubeconfig, kubeconfigFor({ ...controlPlane, name: CLUSTER, namespace: NAMESPACE }), { mode: 0o600 });

  const built = buildDashboard();
  // It builds while the node boots, and `offerDashboard` reports its failure.
  built.catch(() => undefined);
  const node = await startNode(controlPlane, progress.step).then(
    (started) => lifetime.keep(started),
    (error: unknown) => ({ image: undefined, failure: error instanceof Failure ? error.message : reasonOf(error) }),
  );
  signal.throwIfAborted();
  const forJobs = 'failure' in node ? {} : await runnerSettings(node, port.number, progress.step);

  progress.step('Starting PostgreSQL and the gateway');
  await port.release();
  const config = readConfig({ ...settings, ...forJobs, PORT: String(port.number) });
  const gateway = lifetime.keep(await startGateway(config, createLog(config.logLevel)));

  progress.step('Starting the sample app');
  const kube = new Kube(controlPlane);
  await applySample(kube, node.image);
  if (!('failure' in node)) lifetime.keep(await startMetrics(kube));
  if ('failure' in node) {
    progress.say(`\nThe cluster has no node, so its pods stay Pending and have no logs. All else works.`);
    progress.say(`The node did not start: ${node.failure}`);
  } else if (!(await sampleRuns(kube, signal)))
    progress.say('The sample app is slow to start, so its logs will be late.');

  progress.step('Starting the dashboard');
  const dashboard = await offerDashboard(built, gateway, lifetime);

  progress.say(`
The demo is ready: cluster "${CLUSTER}", with a sample app in namespace "${NAMESPACE}".

GraphiQL, signed in as admin:
  ${signedInLink(gateway)}

${dashboard}

kubectl:
  ${quoted((!hasKubectl && findProgram('kubectl')) || 'kubectl')} --kubeconfig ${quoted(kubeconfig)} get pods

Ctrl-C stops it all and deletes its data.`);
  throw await gateway.broken;
}

/** The dashboard's link, or one line on why there is none. */
async function offerDashboard(built: Promise<void>, gateway: Gateway, lifetime: Lifetime): Promise<string> {
  try {
    await built;
    lifetime.signal.throwIfAborted();
    const { origin } = lifetime.keep(await serveDashboard(gateway.url));
    return `The example dashboard:\n  ${origin}/${new URL(signedInLink(gateway)).hash}&namespace=${NAMESPACE}`;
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
