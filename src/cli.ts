#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import type { Config } from './config.ts';
import { reasonOf } from './lib/errors.ts';
import { packaged } from './lib/package-root.ts';

const HELP = `Usage: fairlead [COMMAND] [--help] [--version]

  fairlead              runs the gateway until SIGINT or SIGTERM
  fairlead doctor       checks the programs, the database, and each cluster's reach and permissions
  fairlead rotate-key   seals the stored secrets with a new key, while no gateway runs
  fairlead schema       prints the GraphQL schema, with the types of FAIRLEAD_CRD_FILES

Settings are environment variables:

  HOST, PORT            where to listen (127.0.0.1, 4000)
  KUBECONFIG            as for kubectl; its current context is served
  FAIRLEAD_DATA_DIR     the folder for the private database, admin token and secret key
  DATABASE_URL          a PostgreSQL server to use instead; it takes the next two
  FAIRLEAD_ADMIN_TOKEN  the token that may do everything
  FAIRLEAD_SECRET_KEY   the key that seals stored credentials

docs/configuration.md has the rest.`;

// Each loads only what it needs, so that --help is quick.
const COMMANDS: Record<string, () => Promise<{ run(config: Config): Promise<void> }>> = {
  '': () => import('./cli/serve.ts'),
  doctor: () => import('./cli/doctor.ts'),
  'rotate-key': () => import('./cli/rotate-key.ts'),
  schema: () => import('./cli/schema.ts'),
};

async function runCommand(name: string): Promise<void> {
  const load = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (!load) throw new Error(`there is no command "${name}": see fairlead --help`);
  // The schema does not depend on a database, so a build need not have that one's settings.
  const env = name === 'schema' ? { FAIRLEAD_CRD_FILES: process.env.FAIRLEAD_CRD_FILES } : process.env;
  const config = (await import('./config.ts')).readConfig(env);
  await (await load()).run(config);
}

try {
  const options = { help: { type: 'boolean', short: 'h' }, version: { type: 'boolean' } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });

  if (values.help) console.log(HELP);
  else if (values.version) console.log(JSON.parse(readFileSync(packaged('package.json'), 'utf8')).version);
  else await runCommand(positionals.join(' '));
} catch (error) {
  console.error(`fairlead: ${reasonOf(error)}`);
  process.exitCode = 1;
}
