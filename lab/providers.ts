import { copyFileSync, linkSync, mkdirSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { systemCode } from '../src/lib/errors.ts';
import { cached, ensurePackage } from './programs.ts';

const NAMESPACES = { aws: 'hashicorp', google: 'hashicorp', digitalocean: 'digitalocean' };

export type ProviderName = keyof typeof NAMESPACES;

const PLATFORM = `${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}`;

/** A folder for OpenTofu's `filesystem_mirror`, which holds conda-forge's builds of these providers. */
export function providerMirror(names: ProviderName[], progress: (step: string) => void): Promise<string> {
  return cached(['provider-mirror', ...names.toSorted()].join('-'), async (mirror) => {
    mkdirSync(mirror);
    for (const name of names) {
      const { path, version } = findBinary(await ensurePackage(`terraform-provider-${name}`, progress), name);
      const folder = join(mirror, 'registry.opentofu.org', NAMESPACES[name], name, version, PLATFORM);
      mkdirSync(folder, { recursive: true });
      linkOrCopy(path, join(folder, basename(path)));
    }
  });
}

/** Older packages keep it in `bin`, and newer ones deep in `plugins`. */
function findBinary(prefix: string, name: ProviderName): { path: string; version: string } {
  const pattern = new RegExp(`/terraform-provider-${name}_v(\\d+\\.\\d+\\.\\d+)(?:_x\\d)?$`);
  for (const path of readdirSync(prefix, { recursive: true, encoding: 'utf8' })) {
    const version = pattern.exec(path)?.[1];
    if (version) return { path: join(prefix, path), version };
  }
  throw new Error(`${prefix} holds no terraform-provider-${name}`);
}

/** AWS's provider is over a gigabyte, so it is copied only where the file system has no hard links. */
function linkOrCopy(from: string, to: string): void {
  try {
    linkSync(from, to);
  } catch (error) {
    if (systemCode(error) !== 'EPERM') throw error;
    copyFileSync(from, to);
  }
}
