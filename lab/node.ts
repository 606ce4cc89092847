import { delimiter } from 'node:path';
import type { V1Node } from '@kubernetes/client-node';
import { parseDocument } from 'yaml';
import { Failure } from '../src/lib/errors.ts';
import { findProgram } from '../src/lib/programs.ts';
import { buildDisk, buildInitramfs, busyboxRoot } from './guest-disk.ts';
import { GuestPackages } from './guest-packages.ts';
import { type Access, Kube, kubeconfigFor } from './kube.ts';
import { reservePorts } from './ports.ts';
import { ensurePrograms } from './programs.ts';
import { type LabRegistry, startRegistry } from './registry.ts';
import { run, Workspace } from './workspace.ts';

export interface LabNode {
  /** The name of an image that holds busybox. */
  image: string;
  /** The node pulls `127.0.0.1:registryPort/...` from the registry that listens there. */
  registryPort: number;
  /** The node can pull from these ports too, should a test start a registry of its own on one. */
  sparePorts: [number, number, number];
  stop(): Promise<void>;
}

/** The API server calls a kubelet by its host name, so the guest's is one that leads to the forwarded port. */
const NODE_PATH = '/api/v1/nodes/localhost';

const KERNEL_FLAGS = [
  ...['console=ttyS0', 'quiet', 'panic=-1', 'ipv6.disable=1', 'mitigations=off'],
  // A kernel that is starved of processor time as it boots would decide that its timer is broken.
  'no_timer_check',
  // QEMU keeps the code that it has translated by its address, so a program must be at the same one each time it starts.
  'norandmaps',
  // To clear memory is slow under emulation.
  ...['transparent_hugepage=never', 'init_on_alloc=0'],
];

/** Each program that the machine must have, and its Debian package. */
const SYSTEM_PROGRAMS = { 'qemu-system-x86_64': 'qemu-system-x86', cpio: 'cpio', 'mkfs.ext4': 'e2fsprogs' };

/**
 * Joins a real node to the control plane, which has room for one: the kubelet, containerd and runc in an emulated guest.
 * A kubelet rewrites kernel settings and cgroups wherever it runs, so it must never run on the host.
 * Pods reach the host's loopback at 10.0.2.2, and nothing else.
 */
export async function startNode(
  controlPlane: Access & { port: number },
  progress: (step: string) => void = () => undefined,
): Promise<LabNode> {
  checkMachine();
  await ensurePrograms(['kubelet', 'crane'], progress);
  const packages = await GuestPackages.ensure(progress);
  const { ports, release } = await reservePorts('kubeletPort', 'registryPort', 'spare0', 'spare1', 'spare2');
  const kube = new Kube(controlPlane);
  const workspace = new Workspace('node');
  let registry: LabRegistry | undefined;
  const stop = async () => {
    await Promise.all([workspace.remove(), registry?.stop()]).finally(release);
    await kube.deleteIfPossible(NODE_PATH);
  };
  try {
    progress('Starting a node in QEMU');
    registry = await startRegistry(ports.registryPort);
    const image = await pushImages(packages, workspace, `127.0.0.1:${ports.registryPort}`);
    await buildInitramfs(packages, workspace.path('initramfs'));
    await buildDisk(packages, locate('mkfs.ext4'), workspace.path('disk'), {
      kubelet: locate('kubelet'),
      kubeconfig: guestKubeconfig(controlPlane),
      ports,
    });
    workspace.start('node', qemu(packages.kernel, ports.kubeletPort));
    await workspace.ready('node', async () => {
      const { status } = await kube.get<V1Node>(NODE_PATH);
      return status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
    });
    // A new node is tainted as not ready until a controller sees otherwise, and there may be no controllers.
    await kube.patch(NODE_PATH, { spec: { taints: null } });
    // This kubelet does not measure its disk, and the scheduler would take that for none.
    const storage = { 'ephemeral-storage': '1Ti' };
    await kube.patch(`${NODE_PATH}/status`, { status: { capacity: storage, allocatable: storage } });
    return { image, registryPort: ports.registryPort, sparePorts: [ports.spare0, ports.spare1, ports.spare2], stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function checkMachine(): void {
  if (process.platform !== 'linux' || process.arch !== 'x64') {
    throw new Failure(
      'UNAVAILABLE',
      `the lab's node needs Debian on x86-64, and this is ${process.platform} on ${process.arch}`,
    );
  }
  const tools = ['apt-get', 'apt-cache', 'dpkg'].filter((name) => !find(name));
  if (tools.length > 0) {
    throw new Failure(
      'UNAVAILABLE',
      `the lab's node is made of Debian's packages, and needs ${tools.join(', ')}: run it on Debian`,
    );
  }
  const missing = Object.entries(SYSTEM_PROGRAMS).filter(([name]) => !find(name));
  if (missing.length > 0) {
    const command = `sudo apt-get install --no-install-recommends ${missing.map(([, name]) => name).join(' ')}`;
    throw new Failure(
      'UNAVAILABLE',
      `the lab's node needs ${missing.map(([name]) => name).join(', ')}: run \`${command}\``,
    );
  }
}

/** Debian leaves the sbin folders off an ordinary user's PATH. */
function find(name: string): string | undefined {
  return findProgram(name, [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin']);
}

function locate(name: string): string {
  const path = find(name);
  if (!path) throw new Error(`${name} is not on PATH`);
  return path;
}

/** Pushes busybox, and the image that holds each pod's namespaces open. Returns the name of the first. */
async function pushImages(packages: GuestPackages, workspace: Workspace, registry: string): Promise<string> {
  const image = `${registry}/busybox:1`;
  const layer = workspace.path('layer.tar');
  await busyboxRoot(packages, workspace.path('layer'));
  await run('tar', ['--create', '--owner=0', '--group=0', '--file', layer, '.'], { cwd: workspace.path('layer') });
  await crane(['append', '--oci-empty-base', '--new_layer', layer, '--new_tag', image]);
  await crane(['mutate', image, '--set-platform=linux/amd64', '--env=PATH=/bin', '--cmd=sh']);
  const idle = 'trap exit TERM; sleep 2147483647 & wait';
  await crane(['mutate', image, `--cmd=sh,-c,${idle}`, `--tag=${registry}/pause:1`]);
  return image;
}

/** Without the user's Docker config, which may name a credential helper that crane would run. */
export function crane(args: string[]): Promise<string> {
  return run('env', ['DOCKER_CONFIG=/nonexistent', 'crane', ...args]);
}

function guestKubeconfig({ port, ...access }: Access & { port: number }): string {
  const config = parseDocument(kubeconfigFor(access));
  config.setIn(['clusters', 0, 'cluster', 'server'], `https://10.0.2.2:${port}`);
  config.setIn(['clusters', 0, 'cluster', 'tls-server-name'], 'localhost');
  return config.toString({ lineWidth: 0 });
}

function qemu(kernel: string, kubeletPort: number): string[] {
  return [
    locate('qemu-system-x86_64'),
    ...['-accel', 'tcg', '-smp', '2', '-m', '3072', '-nodefaults', '-nographic', '-serial', 'stdio', '-no-reboot'],
    ...['-kernel', kernel, '-initrd', 'initramfs'],
    ...['-append', KERNEL_FLAGS.join(' ')],
    ...['-drive', 'file=disk,format=raw,if=virtio,cache=unsafe'],
    ...['-nic', `user,model=virtio-net-pci,ipv6=off,hostfwd=tcp:127.0.0.1:${kubeletPort}-:${kubeletPort}`],
  ];
}
