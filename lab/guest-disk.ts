import { randomBytes } from 'node:crypto';
import { chmodSync, copyFileSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { GuestPackages } from './guest-packages.ts';
import { run } from './workspace.ts';

/** In dependency order. One that the kernel has built in has no file, and is skipped. */
const MODULES = [
  ...['virtio_ring', 'virtio', 'virtio_pci_legacy_dev', 'virtio_pci_modern_dev', 'virtio_pci', 'virtio_blk'],
  ...['failover', 'net_failover', 'virtio_net', 'llc', 'stp', 'bridge', 'veth', 'overlay'],
];
const LIBRARIES = ['libc.so.6', 'libpthread.so.0', 'libresolv.so.2', 'libseccomp.so.2'];

/** Makes `root` a file system that holds busybox and its applets. */
export async function busyboxRoot(packages: GuestPackages, root: string): Promise<void> {
  const busybox = packages.file('bin/busybox');
  copy(busybox, join(root, 'bin/busybox'));
  for (const folder of ['dev', 'etc', 'tmp']) mkdirSync(join(root, folder));
  chmodSync(join(root, 'tmp'), 0o1777);
  for (const applet of (await run(busybox, ['--list'])).trim().split('\n')) {
    if (applet !== 'busybox') symlinkSync('busybox', join(root, 'bin', applet));
  }
}

/** Writes the archive from which the guest's kernel gets the drivers for its disk and network. */
export async function buildInitramfs(packages: GuestPackages, path: string): Promise<void> {
  const root = `${path}.root`;
  await busyboxRoot(packages, root);
  mkdirSync(join(root, 'disk'));
  const modules = packages.file('lib/modules');
  const files = readdirSync(modules, { recursive: true, encoding: 'utf8' });
  for (const [index, module] of MODULES.entries()) {
    const file = files.find((candidate) => basename(candidate).startsWith(`${module}.ko`));
    if (file) copy(join(modules, file), join(root, 'modules', `${10 + index}-${basename(file)}`));
  }
  writeFileSync(join(root, 'init'), guestFile('initramfs-init.sh'), { mode: 0o755 });
  const input = readdirSync(root, { recursive: true, encoding: 'utf8' }).sort().join('\n');
  await run('cpio', ['--create', '--quiet', '--format=newc', '--owner=0:0', '-O', path], {
    cwd: root,
    input: `${input}\n`,
  });
  await rm(root, { recursive: true });
}

export interface DiskContents {
  /** The path of the kubelet's program. */
  kubelet: string;
  kubeconfig: string;
  /** Each replaces its `${name}` in the files in guest/. */
  ports: Record<string, number>;
}

/** Writes the guest's root disk, a sparse ext4 image. */
export async function buildDisk(
  packages: GuestPackages,
  mkfs: string,
  path: string,
  contents: DiskContents,
): Promise<void> {
  const root = `${path}.root`;
  await busyboxRoot(packages, root);
  for (const folder of ['proc', 'sys', 'run', 'var/log', 'etc/cni/net.d'])
    mkdirSync(join(root, folder), { recursive: true });

  const runtime = ['bin/containerd', 'bin/containerd-shim-runc-v2', 'sbin/runc'].map((file) => packages.file(file));
  for (const program of [...runtime, contents.kubelet]) copy(program, join(root, 'bin', basename(program)));
  for (const plugin of ['bridge', 'host-local', 'loopback']) {
    copy(packages.file(`lib/cni/${plugin}`), join(root, 'opt/cni/bin', plugin));
  }
  copy(packages.file('lib/x86_64-linux-gnu/ld-linux-x86-64.so.2'), join(root, 'lib64/ld-linux-x86-64.so.2'));
  for (const library of LIBRARIES.map((name) => `lib/x86_64-linux-gnu/${name}`)) {
    copy(packages.file(library), join(root, library));
  }

  const etc = {
    'cni/net.d/10-lab.conflist': guestFile('network.conflist'),
    'containerd.toml': guestFile('containerd.toml', contents.ports),
    'kubelet.yaml': guestFile('kubelet.yaml', contents.ports),
    kubeconfig: contents.kubeconfig,
    hosts: '127.0.0.1 localhost\n',
    'machine-id': `${randomBytes(16).toString('hex')}\n`,
    'os-release': '',
    passwd: 'root:x:0:0::/:/bin/sh\n',
    'resolv.conf': '',
  };
  for (const [name, text] of Object.entries(etc)) writeFileSync(join(root, 'etc', name), text);
  writeFileSync(join(root, 'init'), guestFile('init.sh'), { mode: 0o755 });

  await run(mkfs, ['-q', '-O', '^has_journal,^metadata_csum', '-d', root, path, '8G']);
  await rm(root, { recursive: true });
}

function guestFile(name: string, values: Record<string, number> = {}): string {
  const text = readFileSync(new URL(`guest/${name}`, import.meta.url), 'utf8');
  return text.replace(/\$\{(\w+)\}/g, (whole, key) => String(values[key] ?? whole));
}

function copy(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  copyFileSync(from, to);
}
