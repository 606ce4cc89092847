import { fork } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { HEADLINES, SCENARIOS } from './scenarios.ts';

const options = { profile: { type: 'boolean' }, quick: { type: 'boolean' } } as const;
const { values, positionals } = parseArgs({ allowPositionals: true, options });
const unknown = positionals.find((name) => !SCENARIOS.has(name));
if (unknown) {
  console.error(`there is no scenario "${unknown}", only ${[...SCENARIOS.keys()].join(', ')}`);
  process.exit(1);
}
const byDefault = values.quick ? HEADLINES : [...SCENARIOS.keys()];
const failed: string[] = [];

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0]?.model}`);
// Each has a process of its own, so that however it fails, the next one still runs.
for (const name of positionals.length > 0 ? positionals : byDefault) {
  console.log(name);
  const [code] = await once(fork(new URL('run-scenario.ts', import.meta.url), [name, ...Object.keys(values)]), 'exit');
  if (code !== 0) failed.push(name);
}
if (failed.length > 0) {
  console.error(`These scenarios failed: ${failed.join(', ')}`);
  process.exitCode = 1;
}
