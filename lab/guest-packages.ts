import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Failure, reasonOf } from '../src/lib/errors.ts';
import { cached } from './programs.ts';
import { run } from './workspace.ts';

const KERNEL = 'linux-image-cloud-amd64';
const PACKAGES = [
  'busybox-static',
  'containerd',
  'containernetworking-plugins',
  'docker-registry',
  'libc6',
  'libseccomp2',
  'runc',
];

/** The Debian packages that make the guest, unpacked into the tools cache. Nothing is installed on the machine. */
export class GuestPackages {
  private constructor(readonly folder: string) {}

  static async ensure(progress: (step: string) => void): Promise<GuestPackages> {
    // A change to the list of packages needs a new name here.
    const folder = await cached('guest-packages-1', (draft) => {
      progress("Fetching the node's Debian packages");
      return unpack(draft);
    });
    return new GuestPackages(folder);
  }

  /** Where a package put `path`. Debian releases differ in whether that is under /usr. */
  file(path: string): string {
    const found = [join(this.folder, path), join(this.folder, 'usr', path)].find(existsSync);
    if (!found)
      throw new Failure(
        'UNAVAILABLE',
        `the packages in ${this.folder} have no ${path}: the lab's node is made for Debian 12`,
      );
    return found;
  }

  get kernel(): string {
    const name = readdirSync(this.file('boot')).find((file) => file.startsWith('vmlinuz'));
    return this.file(`boot/${name ?? 'vmlinuz'}`);
  }
}

async function unpack(folder: string): Promise<void> {
  mkdirSync(folder);
  try {
    const kernel = /Depends: (linux-image\S+)/.exec(await run('apt-cache', ['depends', KERNEL]))?.[1];
    if (!kernel) throw new Error(`apt does not know ${KERNEL}`);
    await run('apt-get', ['download', '-qq', kernel, ...PACKAGES], { cwd: folder });
  } catch (error) {
    throw new Failure(
      'UNAVAILABLE',
      `could not download the node's packages (${reasonOf(error)}): it needs Debian, and a recent \`sudo apt-get update\``,
    );
  }
  for (const archive of readdirSync(folder)) {
    await run('dpkg', ['--extract', archive, '.'], { cwd: folder });
    rmSync(join(folder, archive));
  }
}
