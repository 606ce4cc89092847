import { writeFileSync } from 'node:fs';
import { uniqueName } from '../../lab/kube.ts';
import { run } from '../../lab/workspace.ts';
import { Failure, reasonOf } from '../../src/lib/errors.ts';
import { CLUSTER, type DemoCluster } from './cluster.ts';
import type { Lifetime } from './lifetime.ts';
import type { Progress } from './progress.ts';
import { sampleManifests } from './sample.ts';

const ACCOUNT = 'fairlead';
const IMAGE = 'busybox:1.37';

/**
 * Makes a namespace in the cluster of one of the user's contexts, and writes the gateway's kubeconfig to the path
 * `kubeconfig`. That holds the token of an account with rights in this namespace alone, so the cluster itself keeps
 * the demo away from all else.
 */
export async function prepareContextCluster(
  { context, kubeconfig }: { context: string; kubeconfig: string },
  lifetime: Lifetime,
  progress: Progress,
): Promise<DemoCluster> {
  await requireContext(context);
  // The explorer knows the sample app by this prefix.
  const namespace = uniqueName('fairlead-demo');
  const kubectlArgs = ['--context', context, '--namespace', namespace];
  const inNamespace = (args: string[], input?: string) =>
    kubectl([...kubectlArgs, '--request-timeout=20s', ...args], input);

  progress.step(`Making the namespace ${namespace} in the context ${context}`);
  const creating = inNamespace(['create', 'namespace', namespace]);
  lifetime.keep({
    async stop() {
      // A kubectl that Ctrl-C has ended may have made it all the same.
      const [{ status }] = await Promise.allSettled([creating]);
      if (status === 'rejected' && !lifetime.signal.aborted) return;
      await inNamespace(['delete', 'namespace', namespace, '--ignore-not-found', '--wait=false']).catch((error) => {
        throw new Failure('UNAVAILABLE', `delete the namespace ${namespace} yourself: ${error.message}`);
      });
    },
  });
  await creating;
  await inNamespace(['create', 'serviceaccount', ACCOUNT]);
  await inNamespace([
    'create',
    'rolebinding',
    ACCOUNT,
    '--clusterrole=admin',
    `--serviceaccount=${namespace}:${ACCOUNT}`,
  ]);
  const token = (await inNamespace(['create', 'token', ACCOUNT, '--duration=24h'])).trim();
  const view = await inNamespace([
    'config',
    'view',
    '--minify',
    '--flatten',
    '--output=jsonpath={.clusters[0].cluster}',
  ]);
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': CLUSTER,
    clusters: [{ name: CLUSTER, cluster: JSON.parse(view) }],
    users: [{ name: CLUSTER, user: { token } }],
    contexts: [{ name: CLUSTER, context: { cluster: CLUSTER, user: CLUSTER, namespace } }],
  };
  writeFileSync(kubeconfig, JSON.stringify(config), { mode: 0o600 });
  const startSample = async () =>
    void (await inNamespace(['apply', '--server-side', '--filename=-'], sampleManifests(IMAGE)));
  return { namespace, settings: {}, kubectlArgs, startSample };
}

async function requireContext(context: string): Promise<void> {
  const names = (await kubectl(['config', 'get-contexts', '--output=name'])).split('\n').filter(Boolean);
  if (names.includes(context)) return;
  const known = names.length > 0 ? `it has ${names.join(', ')}` : 'it has none';
  throw new Failure('NOT_FOUND', `--context: your kubeconfig has no context "${context}"; ${known}`);
}

/** kubectl signs in as the user does, with whatever plugin their kubeconfig names. */
async function kubectl(args: string[], input = ''): Promise<string> {
  try {
    return await run('kubectl', args, { input });
  } catch (error) {
    const printed = error instanceof Error && 'stderr' in error ? String(error.stderr).trim().split('\n').at(-1) : '';
    throw new Failure('UNAVAILABLE', `kubectl failed: ${printed || reasonOf(error)}`);
  }
}
