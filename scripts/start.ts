import './bundle.ts';
import { ensurePrograms } from '../lab/programs.ts';
import { reasonOf } from '../src/lib/errors.ts';
import { findProgram } from '../src/lib/programs.ts';

try {
  if (!process.env.DATABASE_URL) await ensurePrograms(['postgres'], console.error);
  // The gateway serves without it, and says what to install when a run needs it.
  if (findProgram('micromamba'))
    await ensurePrograms(['tofu'], console.error).catch((error) => console.error(reasonOf(error)));
  await import('../src/cli.ts');
} catch (error) {
  console.error(`fairlead: ${reasonOf(error)}`);
  process.exitCode = 1;
}
