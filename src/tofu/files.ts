import { readdirSync, readFileSync } from 'node:fs';
import { packaged } from '../lib/package-root.ts';

/** A module and its variables. They go as JSON, in which `${` is text, so no value is ever read as HCL. */
export function moduleFiles(
  module: string,
  variables: Record<string, unknown>,
  variant?: string,
): Record<string, string> {
  const folders = [module, ...(variant ? [`${module}/${variant}`] : [])].map((each) => packaged(`modules/${each}`));
  const files = folders.flatMap((folder) =>
    readdirSync(folder)
      .filter((name) => name.endsWith('.tf'))
      .map((name) => [name, readFileSync(`${folder}/${name}`, 'utf8')]),
  );
  const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  const values = Object.entries(variables).map(([name, value]) => [snakeCase(name), value]);
  return {
    ...Object.fromEntries(files),
    'terraform.tfvars.json': JSON.stringify(Object.fromEntries(values)),
  };
}

/** OpenTofu's CLI configuration. `mirror` is an HTTPS URL or a folder, and is then the only source of providers. */
export function cliConfig(mirror: string | undefined): string {
  if (!mirror) return '';
  const quoted = (text: string) => JSON.stringify(text).replace(/\$\{/g, () => '$${');
  const source = mirror.startsWith('https://')
    ? `network_mirror { url = ${quoted(mirror.replace(/\/?$/, '/'))} }`
    : `filesystem_mirror { path = ${quoted(mirror)} }`;
  return `provider_installation {\n  ${source}\n}\n`;
}

/** Each plan starts without a lock file, and OpenTofu would then pass the cache by. */
export function cacheSettings(folder: string): Record<string, string> {
  return { TF_PLUGIN_CACHE_DIR: folder, TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE: 'true' };
}
