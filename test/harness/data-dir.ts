import { chmodSync, existsSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inject } from 'vitest';
import { run } from '../../lab/workspace.ts';

/** A temporary folder that PostgreSQL's user can enter. */
export function makeDataDir(): string {
  const folder = mkdtempSync(join(tmpdir(), 'fairlead-data-'));
  chmodSync(folder, 0o711);
  return folder;
}

/** Gives a data folder that has no database yet a copy of a template. */
export async function seedDatabase(dataDir: string, template: 'empty' | 'migrated' = 'migrated'): Promise<void> {
  const folder = join(dataDir, 'postgres');
  if (!existsSync(folder)) await run('cp', ['--archive', inject('postgresTemplates')[template], folder]);
}
