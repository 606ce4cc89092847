import { appendFileSync, chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { ensurePrograms } from '../../lab/programs.ts';
import { run, Workspace } from '../../lab/workspace.ts';
import { openDatabase } from '../../src/db/database.ts';
import { startPrivatePostgres } from '../../src/db/private-postgres.ts';
import { createLog } from '../../src/lib/log.ts';

declare module 'vitest' {
  interface ProvidedContext {
    /** Folders of a stopped PostgreSQL. To copy one takes a twentieth of the time that `initdb` does. */
    postgresTemplates: Record<'empty' | 'migrated', string>;
  }
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  await ensurePrograms(['postgres', 'tofu'], console.error);
  const workspace = new Workspace('templates');
  chmodSync(workspace.folder, 0o711);
  const dataDir = workspace.path('data');
  const [empty, migrated] = [workspace.path('empty'), join(dataDir, 'postgres')];
  mkdirSync(dataDir);
  await (await startPrivatePostgres(dataDir, () => undefined)).stop();
  // Tests kill processes and never the machine, so what the kernel has is safe.
  appendFileSync(join(migrated, 'postgresql.conf'), 'fsync = off\nshared_buffers = 16MB\nautovacuum = off\n');
  await run('cp', ['--archive', migrated, empty]);

  const server = await startPrivatePostgres(dataDir, () => undefined);
  await (await openDatabase(server, { timeoutMs: 60_000, connections: 4 }, createLog('silent'))).close();
  await server.stop();
  project.provide('postgresTemplates', { empty, migrated });
  return () => workspace.remove();
}
