import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { V1Pod } from '@kubernetes/client-node';
import type { Login } from '../src/lib/login.ts';
import type { Kube } from './kube.ts';
import type { StandInBuild } from './stand-in-kpack.ts';
import { waitUntil } from './wait-until.ts';
import { run, Workspace } from './workspace.ts';

export interface Recipe {
  /** An image with a shell, for the steps and as the base of what is pushed. */
  base: string;
  /** Each step's script. The last is the pod's container, and the others its init containers. */
  steps: Record<string, string>;
  /** Each process type's script. The first is the default. */
  processes: Record<string, string>;
  port: number;
}

/** Plays kpack on a real node: runs a pod with the account's Secrets, and then pushes with the account's login. */
export async function buildOnNode(kube: Kube, build: StandInBuild, recipe: Recipe): Promise<void> {
  const { secrets, login } = await build.readAccount();
  const metadata = build.podMetadata();
  const pods = `/api/v1/namespaces/${metadata.namespace}/pods`;
  await kube.post(pods, { metadata, spec: podSpec(build, secrets, recipe) });
  await build.report('Unknown', 'BuildRunning', '');
  const ended = async () => {
    const { status } = await kube.get<V1Pod>(`${pods}/${metadata.name}`);
    return ['Succeeded', 'Failed'].includes(status?.phase ?? '') && status;
  };
  const { initContainerStatuses = [] } = await waitUntil(ended, 250);
  const failed = initContainerStatuses.find(({ state }) => state?.terminated?.exitCode);
  if (failed) return build.fail(failed.name, '');
  await build.succeed(await push(build.image.spec.tag, login, recipe));
}

function podSpec({ image: { spec } }: StandInBuild, secrets: string[], { base, steps }: Recipe): object {
  const mounts = [
    ...secrets.map((secret, index) => ({ secret, name: `secret-${index}`, at: `/var/build-secrets/${secret}` })),
    ...spec.build.services.map(({ name }) => ({
      secret: name,
      name: `binding-${name}`,
      at: `/platform/bindings/${name}`,
    })),
  ];
  const containers = Object.entries(steps).map(([name, script]) => ({
    name,
    image: base,
    command: ['sh', '-ec', script],
    env: spec.build.env.map(({ name, value }) => ({ name: `PLATFORM_ENV_${name}`, value })),
    volumeMounts: mounts.map(({ name, at }) => ({ name, mountPath: at })),
  }));
  return {
    serviceAccountName: spec.serviceAccountName,
    restartPolicy: 'Never',
    initContainers: containers.slice(0, -1),
    containers: containers.slice(-1),
    volumes: mounts.map(({ name, secret }) => ({ name, secret: { secretName: secret } })),
  };
}

/** Scripts stand where the lifecycle puts its launcher and a link to it for each process. Returns the digest. */
async function push(tag: string, login: Login | undefined, { base, processes, port }: Recipe): Promise<string> {
  const workspace = new Workspace('kpack');
  const write = (name: string, text: string) => {
    mkdirSync(dirname(workspace.path(name)), { recursive: true });
    writeFileSync(workspace.path(name), text, { mode: 0o755 });
  };
  const crane = (...args: string[]) => run('env', [`DOCKER_CONFIG=${workspace.folder}`, 'crane', ...args]);
  try {
    const [host = ''] = tag.split('/');
    write('config.json', JSON.stringify({ auths: { [host]: login } }));
    write('cnb/lifecycle/launcher', '#!/bin/sh\n[ "$1" = -- ] && shift && LAUNCHED=yes exec "$@"\n');
    for (const [type, script] of Object.entries(processes)) write(`cnb/process/${type}`, `#!/bin/sh\n${script}\n`);
    await run('tar', ['--create', '--owner=0', '--group=0', '--file', 'layer.tar', 'cnb'], { cwd: workspace.folder });
    await crane('append', '--base', base, '--new_layer', workspace.path('layer.tar'), '--new_tag', tag);

    const [first] = Object.keys(processes);
    const declared = Object.entries(processes).map(([type, command]) => ({ type, command }));
    const metadata = JSON.stringify({ processes: declared, 'buildpack-default-process-type': first });
    const label = `io.buildpacks.build.metadata=${metadata}`;
    await crane('mutate', tag, `--entrypoint=/cnb/process/${first}`, `--exposed-ports=${port}`, '--label', label);
    return (await crane('digest', tag)).trim();
  } finally {
    await workspace.remove();
  }
}
