import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { type BuildOptions, buildSync } from 'esbuild';
import { packaged } from '../src/lib/package-root.ts';

// Bundles the code that runs outside the gateway, which reads it from dist/bundles. Importing this file runs it.

const BUNDLES: Record<string, BuildOptions> = {
  explorer: { entryPoints: ['src/server/explorer/browser/main.ts'], platform: 'browser', target: 'es2022' },
  runner: { entryPoints: ['src/tofu/runner/main.ts'], platform: 'node', target: 'node20' },
};

for (const [name, options] of Object.entries(BUNDLES)) {
  const text = buildSync({ ...options, absWorkingDir: packaged(''), bundle: true, write: false }).outputFiles[0]?.text;
  const path = packaged(`dist/bundles/${name}.js`);
  // A gateway that is running from this checkout may be reading the file.
  if (text === undefined || (existsSync(path) && readFileSync(path, 'utf8') === text)) continue;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}
