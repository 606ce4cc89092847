import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The path of something that ships beside the code, such as `migrations`. */
export function packaged(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}

/** The text of a script that `scripts/bundle.ts` has made. */
export function readBundle(name: 'explorer' | 'runner'): string {
  return readFileSync(packaged(`dist/bundles/${name}.js`), 'utf8');
}
